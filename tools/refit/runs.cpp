#include "runs.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "calibrate/constants.h"
#include "input/measured_runs.h"
#include "timings.h"
#include "validate/run_comparison.h"

namespace shardline {
namespace {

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
  fit(constants, observations, kRefitStiffness);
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

/// The shipped values have seen every family, and a fit stays near its start where it has no rows. So a
/// constant that only steps tell of starts from its geometric mean over the presets.
void forget_step_fit(PresetSet& set, std::span<const Constant> constants) {
  std::vector<const double*> known_from_below;
  for (auto& [name, cluster] : set.clusters) {
    for (const FitLevel level : all_of_enum<FitLevel>()) {
      if (level == FitLevel::step) continue;
      for (const Constant& constant : constants_of(cluster, level))
        known_from_below.push_back(constant.value);
    }
  }
  std::map<std::string_view, Mean> logs;
  for (const Constant& constant : constants)
    logs[constant.key].add(std::log(std::max(*constant.value, constant.least)));
  for (const Constant& constant : constants) {
    if (std::ranges::count(known_from_below, constant.value) == 0)
      *constant.value = std::exp(logs[constant.key].value());
  }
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
  fit_rows(step_constants_in_use(set, rows), rows, Quantity::step);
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
  std::string text = "| family left out | runs | step error |\n|---|---:|---:|\n";
  for (const auto& [family, left_out] : families) {
    Selection rest;
    for (LinkedRun* row : rows) {
      if (family_of(row) != family) rest.push_back(row);
    }
    forget_step_fit(set, constants);
    fit_rows(step_constants_in_use(set, rest), rest, Quantity::step);
    Mean error;
    for (LinkedRun* row : left_out) {
      error.add(std::abs(error_of(*row, Quantity::step)));
      by_source[row->run().source].add(std::abs(error_of(*row, Quantity::step)));
    }
    text += fmt::format("| {} | {} | {:.1f}% |\n", family, error.count, 100 * error.value());
    for (std::size_t i = 0; i < constants.size(); ++i) *constants[i].value = before[i];
  }
  text += "\n| source | runs | step error, family left out |\n|---|---:|---:|\n";
  for (const auto& [source, error] : by_source)
    text += fmt::format("| {} | {} | {:.1f}% |\n", source, error.count, 100 * error.value());
  return text + fmt::format("| all sources | {} | {:.1f}% |\n", rows.size(), 100 * mean_of_means(by_source));
}

}  // namespace shardline
