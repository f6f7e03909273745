// Flow completion times against SimGrid's, on seeded random fabrics and flows.

#include <algorithm>
#include <cmath>
#include <exception>

#include "base/format.h"
#include "simgrid_flows.h"

namespace {

constexpr int kCases = 60;
constexpr double kTolerance = 1e-3;

bool agrees_with_simgrid() {
  using namespace shardline;
  Dice dice(9);
  std::vector<FlowCase> cases(kCases);
  for (FlowCase& flows : cases) flows = random_flows(dice);
  const std::vector<std::vector<double>> expected = simgrid_finish_times(cases);
  double worst = 0;
  std::size_t flows = 0;
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const std::vector<double> found = finish_times(cases[i].capacities, cases[i].flows);
    for (std::size_t j = 0; j < found.size(); ++j, ++flows) {
      const double error = std::abs(found[j] - expected[i][j]) / (expected[i][j] - cases[i].flows[j].start);
      if (std::isnan(error) || error < 0 || error > kTolerance) {
        fmt::print("case {}, flow {}: through at {} s, and in SimGrid at {} s\n", i, j, found[j],
                   expected[i][j]);
        return false;
      }
      worst = std::max(worst, error);
    }
  }
  fmt::print("{} flows on {} fabrics: the largest relative difference is {:.1e}\n", flows, kCases, worst);
  return flows > 0;
}

}  // namespace

int main() try { return agrees_with_simgrid() ? 0 : 1; } catch (const std::exception& error) {
  static_cast<void>(std::fputs(error.what(), stderr));
  return 1;
}
