#pragma once

// The kernels' hopper_intrinsics.h, for the host. All that is asynchronous happens as late as it may.

#include <algorithm>
#include <span>

#include "bench/emulator/emulator.h"
#include "bench/kernels/boxes.h"

namespace shardline::gpu {

using BoxMap = BoxedTensor;

/// Notes a violation where the driver would refuse.
BoxMap map_boxes(const BoxedTensor& tensor);

inline void prefetch_map(const BoxMap& /*map*/) {}
inline void show_to_copy_engine() {}

template <int kRegisters>
void keep_registers() {}
template <int kRegisters>
void take_registers() {}

/// Plain data, as it lies in shared memory that no constructor prepares.
struct PhaseBarrier {
  void start(int count);
  void arrive();
  void arrive_expecting(int bytes);
  void wait_past(int parity);

  int arrivals;
  int missing_arrivals;
  int missing_bytes;
  int phase;
};

void start_box_load(void* shared, const BoxMap& map, BoxCorner at, PhaseBarrier& barrier);
void start_box_store(const void* shared, const BoxMap& map, BoxCorner at);

template <int kPending>
void wait_for_box_stores() {
  emulator::finish_groups(emulator::Queue::box_stores, kPending);
}

template <int kColumns>
using WarpgroupSums = std::array<float, kColumns / 2>;

inline void begin_products() {}
inline void commit_products() { emulator::commit_group(emulator::Queue::products); }

template <int kPending, std::size_t kSums>
void wait_for_products(std::array<float, kSums>& /*sums*/) {
  emulator::finish_groups(emulator::Queue::products, kPending);
  emulator::meet_warp();
}

/// The running thread's share of a product.
void add_product(std::span<float> sums, SharedOperand a, bool a_along_k, SharedOperand b, bool b_along_k);

template <int kColumns, bool kAAlongK, bool kBAlongK>
void start_product(float* first_sum, SharedOperand a, SharedOperand b, bool add) {
  emulator::defer(emulator::Queue::products, [sums = std::span(first_sum, kColumns / 2), a, b, add] {
    if (!add) std::ranges::fill(sums, 0.0F);
    add_product(sums, a, kAAlongK, b, kBAlongK);
  });
}

}  // namespace shardline::gpu
