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

/// One block for both tiles, with more steps than the pipeline has stages, in two runs of k.
ContractionCase unaligned_case() {
  return {"blik", "bklj", "bij", {{'b', 2}, {'i', 7}, {'j', 5}, {'k', 67}, {'l', 2}}, 0, 0, 0};
}

/// Two SMs for one tile, so that k is split.
ContractionCase split_case() { return {"ik", "kj", "ij", {{'i', 70}, {'j', 72}, {'k', 520}}, 0, 0, 2}; }

/// One block for both tiles, with more steps than the ring has stages, and more boxes than outboxes.
ContractionCase ring_case() { return {"bik", "bjk", "bij", {{'b', 2}, {'i', 72}, {'j', 200}, {'k', 264}}}; }

/// Each shape of tile and each way to read the operands, and a batch of two labels.
std::vector<ContractionCase> warpgroup_cases() {
  return {ring_case(),
          {"ki", "kj", "ij", {{'i', 136}, {'j', 136}, {'k', 72}}},
          {"ik", "jk", "ij", {{'i', 136}, {'j', 136}, {'k', 24}}},
          {"ik", "kj", "ij", {{'i', 9}, {'j', 256}, {'k', 24}}},
          {"ki", "jk", "ij", {{'i', 72}, {'j', 136}, {'k', 24}}},
          {"aibk", "ajbk", "abij", {{'a', 2}, {'b', 3}, {'i', 3}, {'j', 8}, {'k', 8}}, 0, 0, 2}};
}

std::vector<ContractionCase> contraction_cases() {
  const std::map<char, std::int64_t> packed{{'i', 24}, {'j', 16}, {'k', 40}};
  return {
      unaligned_case(),
      split_case(),
      {"ik", "kj", "ij", packed, 0, 0, 1, 1},  // only C is misaligned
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
  return (name_of(rung) != "tensor_core" && name_of(rung) != "warpgroup") || element == Element::bf16;
}

/// Tries every rung, or `only` one, and every element type.
template <class Rung, class Launcher, class Case>
std::string failure_of(Launcher* launcher, const Case& problem, Order order, std::optional<Rung> only) {
  for (const Rung rung : all_of_enum<Rung>()) {
    for (const Element element : {Element::fp32, Element::bf16}) {
      if (!takes(rung, element) || rung != only.value_or(rung)) continue;
      emulator::Run run(order);
      const std::string failure = try_kernel(launcher, rung, {run, element}, problem);
      if (failure.empty()) continue;
      return std::string(name_of(rung)) + (element == Element::bf16 ? ", bf16: " : ", fp32: ") + failure;
    }
  }
  return "";
}

/// Tries each case in each order.
template <class Rung, class Launcher, class Case>
std::string first_failure(Launcher* launcher, const std::vector<Case>& cases, std::optional<Rung> only = {}) {
  for (std::size_t i = 0; i < cases.size(); ++i) {
    for (const Order order : all_of_enum<Order>()) {
      const std::string failure = failure_of(launcher, cases[i], order, only);
      if (!failure.empty())
        return "case " + std::to_string(i) + ", " + std::string(name_of(order)) + ", " + failure;
    }
  }
  return "";
}

/// The faults all show in a few cases, which the copy must pass while none is on.
template <class Rung, class Launcher, class Case>
void check_faults_are_caught(std::string_view source, Launcher* launcher, const std::vector<Case>& cases,
                             int count, std::optional<Rung> only = {}) {
  REQUIRE(first_failure<Rung>(launcher, cases, only) == "");
  int tried = 0;
  for (std::size_t i = 0; i < faults().size(); ++i) {
    if (faults()[i].source != source) continue;
    planted_fault = static_cast<int>(i);
    CHECK_MESSAGE(first_failure<Rung>(launcher, cases, only) != "", faults()[i].name);
    planted_fault = -1;
    ++tried;
  }
  CHECK(tried == count);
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
  check_faults_are_caught<ReductionRung>("reduction", faulty_reduce, std::vector{reduction_cases().front()},
                                         7);
}

TEST_CASE("faults planted in the matvecs are caught") {
  const std::vector<MatvecCase> all = matvec_cases();
  check_faults_are_caught<MatvecRung>("matvec", faulty_matvec,
                                      std::vector{all[0], all[1], all[3], all.back()}, 8);
}

TEST_CASE("faults planted in the contractions are caught") {
  check_faults_are_caught<ContractionRung>("contraction", faulty_contract, std::vector{unaligned_case()}, 1,
                                           ContractionRung::thread_per_output);
  check_faults_are_caught<ContractionRung>("contraction_tiles", faulty_contract,
                                           std::vector{unaligned_case(), split_case()}, 11,
                                           ContractionRung::tensor_core);
}

TEST_CASE("emulated warpgroup contractions agree with fp64") {
  CHECK(first_failure<ContractionRung>(contract, warpgroup_cases(), ContractionRung::warpgroup) == "");
}

TEST_CASE("faults planted in the warpgroup contraction are caught") {
  check_faults_are_caught<ContractionRung>("contraction_warpgroups", faulty_contract,
                                           std::vector{ring_case()}, 10, ContractionRung::warpgroup);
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
