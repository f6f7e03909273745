#include "runs.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "calibrate/constants.h"
#include "input/measurements/measured_runs.h"
#include "timings.h"
#include "validate/run_comparison.h"

namespace shardline {
namespace {

/// Stiffer than for kernels: whole steps tell constants apart less well, and a looser fit does worse on
/// families left out.
constexpr double kStepStiffness = 3e-3;

using Selection = std::vector<LinkedRun*>;
using MeansByName = std::map<std::string, Mean>;

double measured_of(const LinkedRun& row, Quantity quantity) {
  const Measured& measured = row.run().measured;
  return (quantity == Quantity::step ? measured.step_seconds : measured.reserved_bytes).value_or(0);
}

double predicted_of(LinkedRun& row, Quantity quantity) {
  return quantity == Quantity::step ? row.step().seconds : row.reserved_bytes();
}

double error_of(LinkedRun& row, Quantity quantity) {
  return predicted_of(row, quantity) / measured_of(row, quantity) - 1;
}

Selection rows_with(LinkedRuns& runs, Quantity quantity) {
  Selection rows;
  for (LinkedRun& row : runs) {
    if (measured_of(row, quantity) > 0) rows.push_back(&row);
  }
  return rows;
}

bool uses_cluster(const Selection& rows, const std::string& name) {
  return std::ranges::any_of(rows, [&](const LinkedRun* row) { return row->run().base_cluster == name; });
}

bool uses_framework(const Selection& rows, const std::string& name) {
  return std::ranges::any_of(
      rows, [&](const LinkedRun* row) { return row->run().scenario.framework.name == name; });
}

void fit_rows(std::span<const Constant> constants, const Selection& rows, Quantity quantity) {
  std::map<std::string, double> counts;
  for (const LinkedRun* row : rows) ++counts[row->run().source];
  std::vector<Observation> observations;
  for (LinkedRun* row : rows) {
    observations.push_back({[=] { return predicted_of(*row, quantity); }, measured_of(*row, quantity),
                            (row->run().has_peer ? 2 : 1) / counts[row->run().source]});
  }
  fit(constants, observations, quantity == Quantity::step ? kStepStiffness : kRefitStiffness);
}

std::vector<Constant> step_constants_in_use(PresetSet& set, const Selection& rows) {
  std::vector<Constant> all;
  for (auto& [name, cluster] : set.clusters) {
    if (uses_cluster(rows, name)) std::ranges::copy(step_constants(cluster), std::back_inserter(all));
  }
  for (auto& [name, framework] : set.frameworks) {
    if (uses_framework(rows, name)) std::ranges::copy(step_constants(framework), std::back_inserter(all));
  }
  return all;
}

double mean_of_means(const MeansByName& groups) {
  Mean all;
  for (const auto& [name, mean] : groups) all.add(mean.value());
  return all.value();
}

void print_errors(const Selection& rows, Quantity quantity) {
  MeansByName errors;
  MeansByName biases;
  for (LinkedRun* row : rows) {
    errors[row->run().source].add(std::abs(error_of(*row, quantity)));
    biases[row->run().source].add(error_of(*row, quantity));
  }
  fmt::print("\n{}\n", name_of(quantity));
  for (const auto& [source, error] : errors) {
    fmt::print("  {:<18}{:5.1f}% on {} rows, bias {:+.1f}%\n", source, 100 * error.value(), error.count,
               100 * biases[source].value());
  }
  if (!rows.empty()) fmt::print("  {:<18}{:5.1f}%\n", "all sources", 100 * mean_of_means(errors));
}

void report_fitted(PresetSet& set, std::string_view folder, const std::string& name,
                   std::span<const Constant> constants) {
  set.note_fitted(folder, name, constants);
  if (!constants.empty()) fmt::print("  {:<18}{}\n", name, constants_text(constants));
}

std::string family_of(const LinkedRun* row) {
  const std::string name = lower_case(row->run().scenario.model.name);
  const std::string family = name.substr(0, name.find_first_not_of("abcdefghijklmnopqrstuvwxyz"));
  if (family == "megatron" || family == "turing") return "gpt";
  return family.starts_with("deepseek") ? "deepseek" : family;
}

/// Every fit of steps starts from the same round guesses. The shipped values have seen all runs, so starting
/// from them would leak into a cross-validation, and would let each refit drift further. A constant that is
/// not here keeps its value from the kernels' fit.
void forget_step_fit(std::span<const Constant> constants) {
  static const std::map<std::string_view, double> guesses{
      {"sustained_speed", 0.9},  {"portable_attention_speed", 0.6},
      {"host_us_per_op", 30},    {"host_us_per_expert", 10},
      {"routing_us", 500},       {"handover_us", 300},
      {"step_overhead_ms", 20},  {"streaming_passes", 1.2},
      {"optimizer_passes", 1.5}, {"nvlink_stretch", 1.1},
      {"nic_stretch", 1.4},      {"send_stretch", 1.5},
      {"overlap_cost", 0.2}};
  for (const Constant& constant : constants) {
    if (const auto guess = guesses.find(constant.key); guess != guesses.end())
      *constant.value = guess->second;
  }
}

/// Sizes of log errors, by framework and whether the model has experts.
using ErrorsByKind = std::map<std::pair<std::string, bool>, std::vector<double>>;

/// Gives each framework the error that four in five of its left-out runs stay within, where there are at
/// least five.
std::string set_likely_ranges(PresetSet& set, ErrorsByKind by_kind) {
  std::string text = "\n| framework | model | runs | four in five within |\n|---|---|---:|---:|\n";
  for (auto& [kind, errors] : by_kind) {
    if (errors.size() < 5) continue;
    std::sort(errors.begin(), errors.end());
    Framework& framework = set.frameworks.at(kind.first);
    const Constant range = kind.second ? Constant{"expert_step_error", &framework.expert_step_error}
                                       : Constant{"dense_step_error", &framework.dense_step_error};
    *range.value = std::expm1(errors[(4 * errors.size() - 1) / 5]);
    set.note_fitted("frameworks", kind.first, std::span(&range, 1));
    text += fmt::format("| {} | {} | {} | {:.0f}% |\n", kind.first, kind.second ? "experts" : "dense",
                        errors.size(), 100 * *range.value);
  }
  return text;
}

}  // namespace

LinkedRuns load_runs(const std::string& folder, PresetSet& set) {
  LinkedRuns runs;
  for (const MeasuredRun& run :
       read_measured_runs(read_text_file(folder + "/runs.jsonl", kMaxMeasurementBytes))) {
    try {
      if (!run.failure.empty()) throw InputError(run.failure);
      runs.emplace_back(run, set);
    } catch (const InputError& error) {
      fmt::print("{} cannot be estimated: {}\n", printable(run.id), error.what());
    }
  }
  return runs;
}

void refit_steps(LinkedRuns& runs, PresetSet& set) {
  const Selection rows = rows_with(runs, Quantity::step);
  const std::vector<Constant> constants = step_constants_in_use(set, rows);
  forget_step_fit(constants);
  fit_rows(constants, rows, Quantity::step);
  print_errors(rows, Quantity::step);
  for (auto& [name, cluster] : set.clusters) {
    if (!uses_cluster(rows, name)) {
      const std::optional<std::string> sibling = sibling_of(name, FitLevel::step);
      if (!sibling) continue;
      copy_constants(set.clusters.at(*sibling), cluster, FitLevel::step);
    }
    report_fitted(set, "clusters", name, step_constants(cluster));
  }
  for (auto& [name, framework] : set.frameworks) {
    if (uses_framework(rows, name)) report_fitted(set, "frameworks", name, step_constants(framework));
  }
}

void refit_allocators(LinkedRuns& runs, PresetSet& set) {
  const Selection rows = rows_with(runs, Quantity::reserved);
  std::vector<Constant> constants;
  for (auto& [name, framework] : set.frameworks) {
    if (uses_framework(rows, name))
      std::ranges::copy(allocator_constants(framework), std::back_inserter(constants));
  }
  fit_rows(constants, rows, Quantity::reserved);
  print_errors(rows, Quantity::reserved);
  for (auto& [name, framework] : set.frameworks) {
    if (uses_framework(rows, name)) report_fitted(set, "frameworks", name, allocator_constants(framework));
  }
}

void print_rows(LinkedRuns& runs) {
  for (const Quantity quantity : {Quantity::step, Quantity::reserved}) {
    fmt::print("\n{} by run\n", name_of(quantity));
    for (LinkedRun* row : rows_with(runs, quantity)) {
      fmt::print("  {:+6.1f}% {}", 100 * error_of(*row, quantity), printable(row->run().id));
      if (quantity == Quantity::step) {
        fmt::print(" measured={:.3g}", measured_of(*row, quantity));
        for (const StepPart& part : step_parts(row->step())) {
          if (part.seconds > 0) fmt::print(" {}={:.3g}", part.name, part.seconds);
        }
      }
      fmt::print("\n");
    }
  }
}

std::string cross_validate(LinkedRuns& runs, PresetSet& set) {
  const Selection rows = rows_with(runs, Quantity::step);
  const std::vector<Constant> constants = step_constants_in_use(set, rows);
  std::vector<double> before;
  for (const Constant& constant : constants) before.push_back(*constant.value);
  std::map<std::string, Selection> families;
  for (LinkedRun* row : rows) families[family_of(row)].push_back(row);

  MeansByName by_source;
  ErrorsByKind by_kind;
  std::string text = "| family left out | runs | step error |\n|---|---:|---:|\n";
  for (const auto& [family, left_out] : families) {
    Selection rest;
    for (LinkedRun* row : rows) {
      if (family_of(row) != family) rest.push_back(row);
    }
    forget_step_fit(constants);
    fit_rows(step_constants_in_use(set, rest), rest, Quantity::step);
    Mean error;
    for (LinkedRun* row : left_out) {
      error.add(std::abs(error_of(*row, Quantity::step)));
      const Scenario& scenario = row->run().scenario;
      by_kind[{scenario.framework.name, scenario.model.moe.has_value()}].push_back(
          std::abs(std::log1p(error_of(*row, Quantity::step))));
      by_source[row->run().source].add(std::abs(error_of(*row, Quantity::step)));
    }
    text += fmt::format("| {} | {} | {:.1f}% |\n", family, error.count, 100 * error.value());
    for (std::size_t i = 0; i < constants.size(); ++i) *constants[i].value = before[i];
  }
  text += set_likely_ranges(set, std::move(by_kind));
  text += "\n| source | runs | step error, family left out |\n|---|---:|---:|\n";
  for (const auto& [source, error] : by_source)
    text += fmt::format("| {} | {} | {:.1f}% |\n", source, error.count, 100 * error.value());
  return text + fmt::format("| all sources | {} | {:.1f}% |\n", rows.size(), 100 * mean_of_means(by_source));
}

}  // namespace shardline
