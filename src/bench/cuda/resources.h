#pragma once

// Checked statuses, and owners of what CUDA hands out.

#include <cuda_runtime_api.h>

#include <memory>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

#include "bench/kernels/kernels.h"

namespace shardline::gpu {

/// Throws unless the status is success. `action` names what was tried.
void check(cudaError_t status, std::string_view action);

/// Prints a failure, since a destructor cannot throw. Every CUDA library calls success 0.
void check_release(int status) noexcept;

template <auto destroy>
struct Release {
  void operator()(auto* handle) const noexcept { check_release(static_cast<int>(destroy(handle))); }
};

template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Release<destroy>>;

using DeviceMemory = Owned<void*, cudaFree>;

/// Null for no bytes.
DeviceMemory allocate_bytes(std::size_t bytes);

std::size_t free_bytes();

constexpr std::size_t bytes_of(Element element) { return element == Element::fp32 ? 4 : 2; }

class DeviceArray {
 public:
  DeviceArray(std::int64_t elements, Element element);

  /// bf16 must hold the values exactly, as it does those of `fill_random`.
  DeviceArray(std::span<const float> values, Element element);

  [[nodiscard]] void* data() const { return memory_.get(); }
  [[nodiscard]] float* floats() const { return static_cast<float*>(data()); }
  [[nodiscard]] std::size_t bytes() const { return size_ * bytes_of(element_); }

  /// Fills it with NaNs, so that an entry that no kernel writes cannot pass.
  void poison() const;

  /// Waits for the queued work.
  [[nodiscard]] std::vector<float> download() const;

 private:
  std::size_t size_;
  Element element_;
  DeviceMemory memory_;
};

}  // namespace shardline::gpu
