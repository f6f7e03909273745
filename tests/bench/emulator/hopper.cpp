// The places of the values follow NVIDIA's PTX ISA, under "Swizzling Modes" and "wgmma".

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "bench/emulator/cuda.h"

namespace shardline::gpu {
namespace {

constexpr std::size_t kPackBytes = 16;
constexpr std::size_t kRowBytes = kBoxRowBytes;

/// Where a byte of a box really lies: the hardware mixes its address's bits 7 to 9 into bits 4 to 6.
std::byte* swizzled(const void* start, std::size_t offset) {
  const std::uintptr_t address = std::bit_cast<std::uintptr_t>(start) + offset;
  return std::bit_cast<std::byte*>(address ^ (address >> 3U & 0x70U));
}

/// Visits each element's place in shared memory and in the tensor, which is null past the edges.
template <class Visit>
void for_each_in_box(const void* shared, const BoxMap& map, BoxCorner at, Visit visit) {
  if (!emulator::admit_alignment(shared, kSwizzleBytes)) return;
  for (int i = 0; i < map.box_rows * kBoxWidth; ++i) {
    const BoxCorner index{at[0] + i % kBoxWidth, at[1] + i / kBoxWidth, at[2], at[3]};
    std::int64_t offset = 0;
    bool inside = true;
    for (std::size_t d = 0; d < index.size(); ++d) {
      offset += index[d] * map.strides[d];
      inside = inside && index[d] < map.sizes[d];
    }
    // As in CUDA's own map, one pointer serves loads and stores.
    auto* const start = static_cast<std::uint16_t*>(const_cast<void*>(map.start));
    std::uint16_t* element = inside ? start + offset : nullptr;
    visit(swizzled(shared, 2 * static_cast<std::size_t>(i)),
          inside && emulator::admit_access(element, 2) ? element : nullptr);
  }
}

std::map<const PhaseBarrier*, std::vector<std::function<void()>>>& loads_under_way() {
  static std::map<const PhaseBarrier*, std::vector<std::function<void()>>> loads;
  return loads;
}

void settle(PhaseBarrier& barrier) {
  emulator::note_progress();
  if (barrier.missing_arrivals != 0 || barrier.missing_bytes != 0) return;
  barrier.missing_arrivals = barrier.arrivals;
  barrier.phase ^= 1;
}

std::array<float, 16> line_of(SharedOperand operand, bool along_k, std::size_t line) {
  const std::size_t first =
      along_k ? line * kRowBytes
              : line / kBoxWidth * static_cast<std::size_t>(operand.box_bytes) + line % kBoxWidth * 2;
  std::array<float, 16> values{};
  for (std::size_t k = 0; k < values.size(); ++k) {
    std::uint16_t bits = 0;
    std::memcpy(&bits, swizzled(operand.start, first + k * (along_k ? 2 : kRowBytes)), sizeof(bits));
    values[k] = __uint_as_float(std::uint32_t{bits} << 16U);
  }
  return values;
}

}  // namespace

BoxMap map_boxes(const BoxedTensor& tensor) {
  emulator::admit_alignment(tensor.start, kPackBytes);
  const bool packed = std::all_of(tensor.strides.begin() + 1, tensor.strides.end(),
                                  [](std::int64_t stride) { return stride > 0 && stride % 8 == 0; });
  if (tensor.strides[0] != 1 || !packed || tensor.box_rows > 256 || std::ranges::min(tensor.sizes) < 1)
    emulator::note_violation("the copy engine cannot address a tensor");
  return tensor;
}

void PhaseBarrier::start(int count) {
  *this = {count, count, 0, 0};
  loads_under_way().erase(this);
}

void PhaseBarrier::arrive() {
  --missing_arrivals;
  settle(*this);
}

void PhaseBarrier::arrive_expecting(int bytes) {
  missing_bytes += bytes;
  arrive();
}

void PhaseBarrier::wait_past(int parity) {
  if (phase != 0 && phase != 1) emulator::note_violation("a barrier is used before it is started");
  while (phase == parity) {
    for (const auto& load : std::exchange(loads_under_way()[this], {})) load();
    if (phase == parity && !emulator::wait_for_progress()) return;
  }
}

void start_box_load(void* shared, const BoxMap& map, BoxCorner at, PhaseBarrier& barrier) {
  const int bytes = map.box_rows * kBoxRowBytes;
  std::memset(shared, emulator::kPoison, static_cast<std::size_t>(bytes));
  loads_under_way()[&barrier].emplace_back([shared, map, at, bytes, &barrier] {
    for_each_in_box(shared, map, at, [](std::byte* target, const std::uint16_t* source) {
      const std::uint16_t value = source == nullptr ? 0 : *source;
      std::memcpy(target, &value, sizeof(value));
    });
    barrier.missing_bytes -= bytes;
    settle(barrier);
  });
}

void start_box_store(const void* shared, const BoxMap& map, BoxCorner at) {
  emulator::defer(emulator::Queue::box_stores, [shared, map, at] {
    for_each_in_box(shared, map, at, [](const std::byte* source, std::uint16_t* target) {
      if (target != nullptr) std::memcpy(target, source, sizeof(*target));
    });
  });
  emulator::commit_group(emulator::Queue::box_stores);
}

void add_product(std::span<float> sums, SharedOperand a, bool a_along_k, SharedOperand b, bool b_along_k) {
  const std::size_t lane = threadIdx.x % emulator::kLanes;
  const std::size_t row = threadIdx.x / emulator::kLanes % 4 * 16 + lane / 4;
  const std::array rows{line_of(a, a_along_k, row), line_of(a, a_along_k, row + 8)};
  for (std::size_t i = 0; i < sums.size() / 2; ++i) {
    const std::array<float, 16> column = line_of(b, b_along_k, i / 2 * 8 + lane % 4 * 2 + i % 2);
    for (std::size_t half = 0; half < 2; ++half) {
      float& sum = sums[i / 2 * 4 + half * 2 + i % 2];
      sum = std::inner_product(column.begin(), column.end(), rows[half].begin(), sum);
    }
  }
}

}  // namespace shardline::gpu
