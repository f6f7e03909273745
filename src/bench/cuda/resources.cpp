#include "bench/cuda/resources.h"

#include <algorithm>
#include <bit>
#include <iostream>

#include "base/format.h"

namespace shardline::gpu {

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(fmt::format("CUDA failed to {}: {} ({})", action, cudaGetErrorString(status),
                                       cudaGetErrorName(status)));
}

void check_release(int status) noexcept {
  // After a fault every release fails too, and the fault is the news.
  if (status != 0 && std::uncaught_exceptions() == 0) {
    std::cerr << "CUDA failed to release a resource: status " << status << '\n';
  }
}

DeviceMemory allocate_bytes(std::size_t bytes) {
  void* memory = nullptr;
  if (bytes > 0) check(cudaMalloc(&memory, bytes), fmt::format("allocate {} bytes", bytes));
  return DeviceMemory(memory);
}

std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "read the free memory");
  return free;
}

DeviceArray::DeviceArray(std::int64_t elements, Element element)
    : size_(static_cast<std::size_t>(elements)), element_(element), memory_(allocate_bytes(bytes())) {}

DeviceArray::DeviceArray(std::span<const float> values, Element element)
    : DeviceArray(std::ssize(values), element) {
  const void* source = values.data();
  std::vector<std::uint16_t> halves;
  if (element == Element::bf16) {
    halves.resize(size_);
    std::transform(values.begin(), values.end(), halves.begin(), [](float value) {
      return static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16U);
    });
    source = halves.data();
  }
  check(cudaMemcpy(data(), source, bytes(), cudaMemcpyHostToDevice), "upload an input");
}

void DeviceArray::poison() const { check(cudaMemset(data(), 0xff, bytes()), "poison an output"); }

std::vector<float> DeviceArray::download() const {
  std::vector<float> values(size_);
  std::vector<std::uint16_t> halves(element_ == Element::bf16 ? size_ : 0);
  void* target = halves.empty() ? static_cast<void*>(values.data()) : halves.data();
  check(cudaMemcpy(target, data(), bytes(), cudaMemcpyDeviceToHost), "download a result");
  std::transform(halves.begin(), halves.end(), values.begin(),
                 [](std::uint32_t half) { return std::bit_cast<float>(half << 16U); });
  return values;
}

}  // namespace shardline::gpu
