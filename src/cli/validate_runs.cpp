#include "cli/command.h"
#include "cli/console.h"
#include "cli/html_output.h"
#include "input/measurements/measured_runs.h"
#include "report/validate/pages.h"
#include "report/validate/run_report.h"

namespace shardline {
namespace {

Exit run_validate_runs(const Arguments& arguments) {
  const std::optional<double> tolerance = percentage_from(arguments, "tolerance");
  const bool json = arguments.is_on("json");
  const bool csv = arguments.is_on("csv");
  if (json && csv) refuse("--json and --csv are two forms of one answer: keep one");
  const HtmlOutput page(arguments);
  const RunComparison comparison =
      compare_runs(read_measured_runs(read_text_file(arguments.text("file"), kMaxMeasurementBytes)));
  if (comparison.overall.failures == comparison.overall.runs) {
    refuse("no run can be estimated; the first of {}: {}", comparison.overall.runs,
           comparison.runs.front().failure);
  }
  if (csv) {
    print(runs_csv(comparison));
  } else {
    print(json ? runs_json(comparison) : runs_text(comparison, output_style()));
  }
  const std::vector<std::string> failures = comparison.failures(tolerance);
  for (const std::string& failure : failures) log_error(failure);
  page.write([&] { return html::runs_page(comparison, failures); });
  return failures.empty() ? Exit::answered : Exit::failed;
}

}  // namespace

Command validate_runs_command() {
  return {
      "validate runs", "score the model on measured training runs",
      "shardline validate runs examples/measured-runs.jsonl",
      with_html_options(
          {{Option::Kind::positional, "file", "scenarios with `measured`: JSON lines, a list, or one", "FILE",
            "Options", true},
           {Option::Kind::value, "tolerance", "exit 1 if a mean error over all sources is larger", "PERCENT"},
           {Option::Kind::toggle, "csv", "print every run as CSV, worst first"}}),
      run_validate_runs};
}

}  // namespace shardline
