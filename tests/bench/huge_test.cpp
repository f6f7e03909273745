// Operands past 2^31 elements, in memory that is zero and takes no room until it is written. Where a whole
// grid would take minutes, only the block that owns the far end is run.

#include <sys/mman.h>

#include <memory>

#include "bench/emulator/emulator.h"
#include "bench/kernels/kernels.h"
#include "support/check.h"

namespace shardline::gpu {
namespace {

constexpr std::int64_t kFar = std::int64_t{1} << 31;
constexpr std::uint16_t kTwo = 0x4000;  // this and the next two: in bf16
constexpr std::uint16_t kThree = 0x4040;
constexpr std::uint16_t kSix = 0x40c0;

template <class T>
class SparseArray {
 public:
  explicit SparseArray(std::int64_t size)
      : memory_(map(bytes(size)), Unmap{bytes(size)}), range_(memory_.get(), bytes(size)) {}

  T* data() { return memory_.get(); }
  T& operator[](std::int64_t i) { return data()[i]; }

 private:
  struct Unmap {
    std::size_t bytes;
    void operator()(T* memory) const { munmap(memory, bytes); }
  };

  static std::size_t bytes(std::int64_t size) { return static_cast<std::size_t>(size) * sizeof(T); }
  static T* map(std::size_t bytes) {
    void* memory =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(memory != MAP_FAILED);
    return static_cast<T*>(memory);
  }

  std::unique_ptr<T, Unmap> memory_;
  emulator::DeviceRange range_;
};

/// So many that a block's share is small, and a power of two, so that element 2^31 falls to block 0.
constexpr int kManySms = 1 << 14;

}  // namespace

TEST_CASE("a reduction reaches past 2^31 elements") {
  SparseArray<std::uint16_t> x(kFar + 9);
  x[0] = kTwo;
  x[kFar] = kThree;
  x[kFar + 8] = kSix;
  for (const ReductionRung rung : all_of_enum<ReductionRung>()) {
    SparseArray<float> scratch(kScratchFloats);
    emulator::Run run;
    run.only_block = 0;
    float sum = -1;
    reduce({kManySms, scratch.data()}, rung, Element::bf16, x.data(), kFar + 9, &sum);
    CHECK(sum == 11);
    CHECK(run.violation == "");
  }
}

TEST_CASE("a matvec reaches past 2^31 rows") {
  const std::int64_t rows = kFar + 8;
  SparseArray<std::uint16_t> a(rows * 2);
  SparseArray<std::uint16_t> x(2);
  x[1] = kTwo;
  a[kFar * 2 + 1] = kThree;  // row 2^31 of the second column, if row-major
  a[rows + kFar] = kSix;     // and if not
  for (const MatvecRung rung : all_of_enum<MatvecRung>()) {
    for (const bool row_major : {true, false}) {
      SparseArray<float> y(rows);
      emulator::Run run;
      run.only_block = rung == MatvecRung::tuned && row_major ? kFar / 256 : 0;
      matvec({kManySms, nullptr}, rung, Element::bf16, {a.data(), rows, 2, row_major}, x.data(), y.data());
      CHECK(y[kFar] == (row_major ? 6 : 12));
      CHECK(run.most_blocks > 65'535);
      CHECK(run.violation == "");
    }
  }
}

TEST_CASE("a contraction reaches past 2^31 elements and 65,535 batches") {
  constexpr std::int64_t kBatches = (1 << 19) + 1;
  constexpr std::int64_t kStride = kFar / (kBatches - 1);
  SparseArray<std::uint16_t> a(kFar + 1);
  SparseArray<std::uint16_t> b(kFar + 1);
  a[kFar] = kTwo;
  b[kFar] = kThree;
  StridedContraction shape;
  shape.batch = {1, {kBatches}, {kStride}, {kStride}, {kStride}};
  for (const ContractionRung rung : all_of_enum<ContractionRung>()) {
    SparseArray<std::uint16_t> c(kFar + 1);
    emulator::Run run;
    run.only_block = rung == ContractionRung::thread_per_output ? kBatches / 256 : 0;
    contract({kManySms, nullptr}, rung, Element::bf16, shape, a.data(), b.data(), c.data());
    CHECK(c[kFar] == kSix);
    CHECK(run.violation == "");
  }
}

}  // namespace shardline::gpu
