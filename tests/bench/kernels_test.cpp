#include <vector>

#include "bench/emulator/faults.h"
#include "bench/trials.h"
#include "support/check.h"

namespace shardline::gpu {
namespace {

using emulator::Order;

std::vector<ReductionCase> reduction_cases() {
  return {{1001, 1}, {0}, {1}, {2, 1}, {8}, {255, 3}, {2048}, {2049, 7}, {5000, 0, 40}, {41'003, 5}};
}

std::vector<MatvecCase> matvec_cases() {
  std::vector<MatvecCase> cases;
  for (MatvecCase problem : std::initializer_list<MatvecCase>{
           {37, 45},
           {3, 4099, true, 1, 2},  // few rows, so the columns are sliced
           {0, 5},
           {5, 0},
           {1, 1, true, 1, 1},
           {2, 3, true, 7},
           {1, 2500},
           {70, 1},
           {8, 2112},
           {264, 40},
           {256, 33, true, 3, 3},
           {600, 3, true, 0, 0, 0},  // a chip of no SMs gets one block, which must do it all
       }) {
    cases.push_back(problem);
    problem.row_major = false;
    cases.push_back(problem);
  }
  return cases;
}

std::vector<ContractionCase> contraction_cases() {
  const std::map<char, std::int64_t> packed{{'i', 24}, {'j', 16}, {'k', 40}};
  return {
      {"bik", "bkj", "bij", {{'b', 2}, {'i', 7}, {'j', 5}, {'k', 35}}, 0, 0, 0},  // one block for both tiles
      {"ik", "kj", "ij", packed},
      {"ki", "jk", "ij", packed},
      {"ik", "jk", "ji", packed, 0, 1},
      {"ki", "kj", "ji", packed, 3, 0},
      {"ik", "kj", "ij", {{'i', 130}, {'j', 131}, {'k', 3}}},
      {"ik", "kj", "ij", {{'i', 1030}, {'j', 2}, {'k', 1}}},  // more than one band of tiles
      {"kaib", "ljkb", "jbail", {{'a', 3}, {'b', 2}, {'i', 4}, {'j', 3}, {'k', 5}, {'l', 2}}},
      {"ailk", "klj", "iaj", {{'a', 2}, {'i', 3}, {'j', 8}, {'k', 8}, {'l', 3}}},
      {"aikl", "klj", "aij", {{'a', 3}, {'i', 5}, {'j', 3}, {'k', 4}, {'l', 6}}},  // labels that merge
      {"iiks", "kj", "ij", {{'i', 5}, {'j', 4}, {'k', 3}, {'s', 8}}},  // a diagonal and a lone sum
      {"i", "j", "ij", {{'i', 9}, {'j', 8}}},
      {"k", "k", "", {{'k', 67}}},
      {"", "", "", {}},
      {"ik", "kj", "ij", {{'i', 3}, {'j', 2}, {'k', 0}}},
      {"ik", "kj", "ij", {{'i', 0}, {'j', 2}, {'k', 3}}},
  };
}

template <class Rung>
bool takes(Rung rung, Element element) {
  return name_of(rung) != "tensor_core" || element == Element::bf16;
}

/// Tries every rung and element type on each case, in each order.
template <class Rung, class Launcher, class Case>
std::string first_failure(Launcher* launcher, const std::vector<Case>& cases) {
  for (std::size_t i = 0; i < cases.size(); ++i) {
    for (const Order order : all_of_enum<Order>()) {
      for (const Rung rung : all_of_enum<Rung>()) {
        for (const Element element : {Element::fp32, Element::bf16}) {
          if (!takes(rung, element)) continue;
          emulator::Run run(order);
          const std::string failure = try_kernel(launcher, rung, {run, element}, cases[i]);
          if (failure.empty()) continue;
          return "case " + std::to_string(i) + ", " + std::string(name_of(rung)) + ", " +
                 (element == Element::bf16 ? "bf16, " : "fp32, ") + std::string(name_of(order)) + ": " +
                 failure;
        }
      }
    }
  }
  return "";
}

/// The faults all show in a few cases, which the copy must pass while none is on.
template <class Rung, class Launcher, class Case>
void check_faults_are_caught(std::string_view source, Launcher* launcher, const std::vector<Case>& cases) {
  REQUIRE(first_failure<Rung>(launcher, cases) == "");
  int tried = 0;
  for (std::size_t i = 0; i < faults().size(); ++i) {
    if (faults()[i].source != source) continue;
    planted_fault = static_cast<int>(i);
    CHECK_MESSAGE(first_failure<Rung>(launcher, cases) != "", faults()[i].name);
    planted_fault = -1;
    ++tried;
  }
  CHECK(tried >= 5);
}

}  // namespace

TEST_CASE("emulated reductions agree with fp64") {
  CHECK(first_failure<ReductionRung>(reduce, reduction_cases()) == "");
}

TEST_CASE("emulated matvecs agree with fp64") {
  CHECK(first_failure<MatvecRung>(matvec, matvec_cases()) == "");
}

TEST_CASE("emulated contractions agree with fp64") {
  CHECK(first_failure<ContractionRung>(contract, contraction_cases()) == "");
}

TEST_CASE("faults planted in the reductions are caught") {
  check_faults_are_caught<ReductionRung>("reduction", faulty_reduce, std::vector{reduction_cases().front()});
}

TEST_CASE("faults planted in the matvecs are caught") {
  const std::vector<MatvecCase> all = matvec_cases();
  check_faults_are_caught<MatvecRung>("matvec", faulty_matvec,
                                      std::vector{all[0], all[1], all[3], all.back()});
}

TEST_CASE("faults planted in the contractions are caught") {
  check_faults_are_caught<ContractionRung>("contraction", faulty_contract,
                                           std::vector{contraction_cases().front()});
}

TEST_CASE("a contraction that the kernels cannot run is refused") {
  StridedContraction shape;
  const auto run = [&](ContractionRung rung) {
    contract({}, rung, Element::fp32, shape, nullptr, nullptr, nullptr);
  };
  check_refused([&] { run(ContractionRung::tensor_core); }, {"bf16", "tiled"});
  shape.k.count = LabelGroup::kMost + 1;
  check_refused([&] { run(ContractionRung::tiled); }, {"9 labels", "8"});
}

}  // namespace shardline::gpu
