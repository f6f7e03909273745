#include "cli/console.h"
#include "cli/html_output.h"
#include "cli/scenario_options.h"
#include "report/estimate/page.h"
#include "report/estimate/report.h"
#include "syntax/scalars.h"

namespace shardline {
namespace {

std::string render_estimate(const Estimate& result, const ScriptNotes& notes, const Arguments& arguments) {
  if (arguments.is_on("json")) return estimate_json(result, notes.ignored_flags);
  const std::optional<Field> table = arguments.find("table");
  const EstimateTable which = table ? read_enum<EstimateTable>(*table) : EstimateTable::traffic;
  if (arguments.is_on("csv")) return table_csv(estimate_table(result, which));
  const Style style = output_style();
  const std::string text = table ? table_text(estimate_table(result, which)) : estimate_text(result, style);
  return arguments.is_on("explain") ? text + explain_ledger(result, style) : text;
}

Exit run_estimate(const Arguments& arguments) {
  const bool json = arguments.is_on("json");
  const bool csv = arguments.is_on("csv");
  if (json && (csv || arguments.find("table"))) refuse("--json holds every table: drop --csv and --table");
  if (arguments.is_on("explain") && (json || csv))
    refuse("--explain is text for a reader: drop --json and --csv");
  const HtmlOutput page(arguments);
  const auto [scenario, notes] = script_or_scenario_from(arguments);
  Estimate result = estimate(scenario, budget_from(arguments));
  result.warnings.insert(result.warnings.begin(), notes.warnings.begin(), notes.warnings.end());
  print(render_estimate(result, notes, arguments));
  if (!notes.ignored_flags.empty()) log_warning("flags that were ignored: " + join(notes.ignored_flags, " "));
  for (const std::string& warning : result.warnings) log_warning(warning);
  page.write([&, &flags = notes.ignored_flags] { return html::estimate_page(result, flags); });
  return Exit::answered;
}

}  // namespace

Command estimate_command() {
  std::vector<Option> options = scenario_options();
  for (Option& option : budget_options()) options.push_back(std::move(option));
  for (Option& option : script_options()) options.push_back(std::move(option));
  options.push_back({Option::Kind::toggle, "explain", "show each ledger row as its formula"});
  options.push_back(one_of<EstimateTable>(
      {Option::Kind::value, "table", "print one table in full: " + join(names_of(EstimateTable{})), "NAME"}));
  options.push_back(
      {Option::Kind::toggle, "csv", "print the table (traffic, unless --table names another) as CSV"});
  return {"estimate", "traffic, memory, roofline and step time of one plan",
          "shardline estimate --model llama3-70b --cluster h100 --gpus 256 --tp 8 --pp 4 --sp --zero 1 --seq "
          "8192 "
          "--global-batch 512",
          with_html_options(std::move(options)), run_estimate};
}

}  // namespace shardline
