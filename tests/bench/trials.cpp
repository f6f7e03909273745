#include "bench/trials.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include "support/check.h"

namespace shardline::gpu {
namespace {

/// Starts as NaNs, and ends where its allocation does, so that ASan sees a store just past it.
class DeviceArray {
 public:
  DeviceArray(Element element, std::int64_t size, int shift = 0)
      : width_(element == Element::bf16 ? 2 : 4),
        memory_(static_cast<std::byte*>(operator new(static_cast<std::size_t>((shift + size) * width_),
                                                     kSector))),
        start_(memory_.get() + shift * width_),
        size_(size),
        range_(start_, static_cast<std::size_t>(size * width_)) {
    std::memset(start_, 0xff, static_cast<std::size_t>(size * width_));
  }

  /// With values of either sign and at least 1/2, so that no single term can go missing unseen.
  void randomise(std::uint64_t seed) {
    Dice dice(seed);
    for (std::int64_t i = 0; i < size_; ++i) {
      const auto value = static_cast<float>(dice.real(0.5, 1) * (dice.coin() ? 1 : -1));
      const std::uint32_t bits = std::bit_cast<std::uint32_t>(value) >> (32 - 8 * width_);
      std::memcpy(start_ + i * width_, &bits, static_cast<std::size_t>(width_));
    }
  }

  std::vector<double> values() const {
    std::vector<double> all;
    for (std::int64_t i = 0; i < size_; ++i) {
      std::uint32_t bits = 0;
      std::memcpy(&bits, start_ + i * width_, static_cast<std::size_t>(width_));
      all.push_back(std::bit_cast<float>(bits << (32 - 8 * width_)));
    }
    return all;
  }

  void* data() { return start_; }
  float* floats() { return static_cast<float*>(data()); }

 private:
  static constexpr std::align_val_t kSector{32};
  struct Free {
    void operator()(std::byte* memory) const { operator delete(memory, kSector); }
  };

  std::int64_t width_;
  std::unique_ptr<std::byte, Free> memory_;
  std::byte* start_;
  std::int64_t size_;
  emulator::DeviceRange range_;
};

/// Far less than a launcher may use, but enough for these problems, and quick to fill.
constexpr std::int64_t kTrialScratch = 1 << 15;

/// Each of `expected` is a sum of `terms` values below 1.
std::string compare(const Trial& trial, const DeviceArray& result, Element stored_as,
                    const std::vector<double>& expected, std::int64_t terms) {
  if (!trial.run.violation.empty()) return trial.run.violation;
  const double rounding = stored_as == Element::bf16 ? 0x1p-8 : 0x1p-24;
  const std::vector<double> got = result.values();
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::abs(got[i] - expected[i]) <=
        3e-7 * static_cast<double>(terms) + rounding * std::abs(expected[i]))
      continue;
    return "element " + std::to_string(i) + " is " + std::to_string(got[i]) + ", not " +
           std::to_string(expected[i]);
  }
  return "";
}

std::int64_t elements_of(const ContractionCase& problem, const std::string& tensor) {
  std::int64_t product = 1;
  for (const char label : tensor) product *= problem.sizes.at(label);
  return product;
}

std::int64_t stride_in(const ContractionCase& problem, const std::string& tensor, char label) {
  std::int64_t stride = 0;
  for (std::size_t i = 0; i < tensor.size(); ++i) {
    if (tensor[i] == label) stride += elements_of(problem, tensor.substr(i + 1));
  }
  return stride;
}

LabelGroup& group_of(StridedContraction& shape, const ContractionCase& problem, char label) {
  const auto in = [&](const std::string& tensor) { return tensor.find(label) != std::string::npos; };
  if (!in(problem.c)) return shape.k;
  if (!in(problem.a)) return shape.n;
  return in(problem.b) ? shape.batch : shape.m;
}

/// One label of the reference's loop nest, which knows nothing of roles.
struct Axis {
  std::size_t size, a, b, c;
};

void add_products(const Axis* axis, const Axis* end, const double* a, const double* b, double* c) {
  if (axis == end) {
    *c += *a * *b;
    return;
  }
  for (std::size_t i = 0; i < axis->size; ++i) {
    add_products(axis + 1, end, a + i * axis->a, b + i * axis->b, c + i * axis->c);
  }
}

}  // namespace

std::string try_kernel(decltype(reduce) launcher, ReductionRung rung, const Trial& trial,
                       const ReductionCase& problem) {
  DeviceArray x(trial.element, problem.n, problem.shift);
  DeviceArray sum(Element::fp32, 1);
  DeviceArray scratch(Element::fp32, kTrialScratch);
  x.randomise(1);
  if (trial.count_sectors) trial.run.counted = x.data();
  launcher({problem.sms, scratch.floats()}, rung, trial.element, x.data(), problem.n, sum.floats());
  double expected = 0;
  for (const double value : x.values()) expected += value;
  return compare(trial, sum, Element::fp32, {expected}, problem.n);
}

std::string try_kernel(decltype(matvec) launcher, MatvecRung rung, const Trial& trial,
                       const MatvecCase& problem) {
  DeviceArray a(trial.element, problem.rows * problem.columns, problem.a_shift);
  DeviceArray x(trial.element, problem.columns, problem.x_shift);
  DeviceArray y(Element::fp32, problem.rows);
  DeviceArray scratch(Element::fp32, kTrialScratch);
  a.randomise(1);
  x.randomise(2);
  if (trial.count_sectors) trial.run.counted = a.data();
  launcher({problem.sms, scratch.floats()}, rung, trial.element,
           {a.data(), problem.rows, problem.columns, problem.row_major}, x.data(), y.floats());
  const std::vector<double> matrix = a.values();
  const std::vector<double> factors = x.values();
  std::vector<double> expected(static_cast<std::size_t>(problem.rows));
  for (std::size_t i = 0; i < matrix.size(); ++i) {
    const std::size_t row = problem.row_major ? i / factors.size() : i % expected.size();
    const std::size_t column = problem.row_major ? i % factors.size() : i / expected.size();
    expected[row] += matrix[i] * factors[column];
  }
  return compare(trial, y, Element::fp32, expected, problem.columns);
}

std::string try_kernel(decltype(contract) launcher, ContractionRung rung, const Trial& trial,
                       const ContractionCase& problem) {
  StridedContraction shape;
  std::vector<Axis> axes;
  std::int64_t terms = 1;
  for (const auto& [label, size] : problem.sizes) {
    LabelGroup& group = group_of(shape, problem, label);
    const auto i = static_cast<std::size_t>(group.count++);
    group.size[i] = size;
    group.a_stride[i] = stride_in(problem, problem.a, label);
    group.b_stride[i] = stride_in(problem, problem.b, label);
    group.c_stride[i] = stride_in(problem, problem.c, label);
    axes.push_back({static_cast<std::size_t>(size), static_cast<std::size_t>(group.a_stride[i]),
                    static_cast<std::size_t>(group.b_stride[i]),
                    static_cast<std::size_t>(group.c_stride[i])});
    if (&group == &shape.k) terms *= size;
  }
  DeviceArray a(trial.element, elements_of(problem, problem.a), problem.a_shift);
  DeviceArray b(trial.element, elements_of(problem, problem.b), problem.b_shift);
  DeviceArray c(trial.element, elements_of(problem, problem.c), problem.c_shift);
  DeviceArray scratch(Element::fp32, kTrialScratch * std::max(problem.sms, 1));
  a.randomise(1);
  b.randomise(2);
  if (trial.count_sectors) trial.run.counted = a.data();
  launcher({problem.sms, scratch.floats(), true}, rung, trial.element, shape, a.data(), b.data(), c.data());
  std::vector<double> expected(static_cast<std::size_t>(elements_of(problem, problem.c)));
  if (terms > 0 && !expected.empty()) {
    add_products(axes.data(), axes.data() + axes.size(), a.values().data(), b.values().data(),
                 expected.data());
  }
  return compare(trial, c, trial.element, expected, terms);
}

}  // namespace shardline::gpu
