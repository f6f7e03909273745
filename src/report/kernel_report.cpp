#include "report/kernel_report.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "report/kernel_run_json.h"
#include "report/table.h"

namespace shardline {
namespace {

const Baseline& fastest_baseline(const KernelCase& measured) {
  return *std::min_element(measured.baselines.begin(), measured.baselines.end(),
                           [](const Baseline& a, const Baseline& b) { return a.seconds < b.seconds; });
}

/// Above 1, the kernel is faster than its fastest baseline.
double baseline_ratio(const KernelCase& measured) {
  return fastest_baseline(measured).seconds / measured.timing.seconds;
}

std::vector<Cell> case_row(const KernelComparison& comparison, std::size_t index) {
  const KernelCase& measured = comparison.run.cases[index];
  const KernelPrediction& prediction = comparison.predictions[index];
  std::vector<Cell> row{text_cell(measured.kernel), text_cell(measured.name + (measured.tuned ? "" : " *")),
                        seconds_cell(prediction.seconds)};
  const std::optional<double> error = comparison.error(index);
  if (!error) {
    row.insert(row.end(), {{measured.correct ? "not timed" : "WRONG"}, {}, {}, {}, {}, text_cell("")});
    return row;
  }
  const double seconds = measured.timing.seconds;
  const std::string baseline =
      measured.baselines.empty()
          ? ""
          : fmt::format("{:.2f} x {}", baseline_ratio(measured), fastest_baseline(measured).name);
  row.insert(row.end(), {seconds_cell(seconds),
                         percent_cell(measured.timing.spread),
                         {fmt::format("{:+.1f}%", 100 * *error)},
                         {format_si(prediction.bytes / seconds, "B/s")},
                         {format_si(prediction.flops / seconds, "FLOP/s")},
                         text_cell(baseline)});
  return row;
}

std::string probes_line(const Probes& probes) {
  const std::string bf16 = probes.bf16_flops > 0 ? ", bf16 " + format_si(probes.bf16_flops, "FLOP/s") : "";
  return fmt::format("Probes: read {}, copy {}, fp32 GEMM {}{}, launch {}, cache {}\n",
                     format_si(probes.read_bytes_per_s, "B/s"), format_si(probes.copy_bytes_per_s, "B/s"),
                     format_si(probes.fp32_flops, "FLOP/s"), bf16, format_seconds(probes.launch_seconds),
                     format_bytes(probes.cache_bytes));
}

}  // namespace

std::string kernels_text(const KernelComparison& comparison, Style style) {
  const KernelRun& run = comparison.run;
  const bool cpu = run.backend == Backend::cpu;
  Table table{{"kernel", "case", "predicted", "measured", "spread", "error", "bandwidth", "rate", "speed"},
              {}};
  for (std::size_t i = 0; i < run.cases.size(); ++i) table.rows.push_back(case_row(comparison, i));
  const auto count = [&](bool KernelCase::* property) {
    return static_cast<std::size_t>(
        std::count_if(run.cases.begin(), run.cases.end(), [&](const KernelCase& c) { return c.*property; }));
  };
  const std::size_t right = count(&KernelCase::correct);
  const std::string results = fmt::format("{} of {} results are right.", right, run.cases.size());
  return fmt::format("{} {}, {} {}\n{} Predictions from {} are off by {} on average.\n{}\n{}{}",
                     style.heading(cpu ? "Measured on the CPU, not on a GPU:" : "Measured on the GPU:"),
                     printable(run.device), run.processors, cpu ? "threads" : "SMs",
                     right == run.cases.size() ? style.good(results) : style.bad(results),
                     printable(comparison.predicted_from), format_percent(comparison.mean_error()),
                     probes_line(run.probes), table_text(table),
                     count(&KernelCase::tuned) < run.cases.size()
                         ? "  * a lower rung of its ladder, left out of the average\n"
                         : "");
}

std::string kernels_json(const KernelComparison& comparison) {
  return json_document([&](JsonWriter& json) {
    json.member("predicted_from", comparison.predicted_from);
    json.member("mean_error", comparison.mean_error());
    write_kernel_run(json, comparison.run, [&](std::size_t index) {
      const KernelCase& measured = comparison.run.cases[index];
      const KernelPrediction& prediction = comparison.predictions[index];
      json.member("predicted_seconds", prediction.seconds);
      const std::optional<double> error = comparison.error(index);
      if (!error) return;
      json.member("error", *error);
      json.member("bytes_per_s", prediction.bytes / measured.timing.seconds);
      json.member("flops_per_s", prediction.flops / measured.timing.seconds);
      if (!measured.baselines.empty()) json.member("baseline_ratio", baseline_ratio(measured));
    });
  });
}

}  // namespace shardline
