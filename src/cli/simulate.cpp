#include "cli/console.h"
#include "cli/html_output.h"
#include "cli/scenario_options.h"
#include "report/simulate/page.h"
#include "report/simulate/report.h"
#include "syntax/scalars.h"

namespace shardline {
namespace {

/// The one table that is asked for, if any.
std::optional<SimulationTable> simulation_table_from(const Arguments& arguments) {
  const std::optional<Field> named = arguments.find("table");
  const bool by = arguments.find("by").has_value();
  if (!named && !by && !arguments.is_on("csv")) return {};
  const SimulationTable table = named ? read_enum<SimulationTable>(*named) : SimulationTable::matrix;
  if (arguments.is_on("json")) refuse("--json is the whole report: drop --csv, --table and --by");
  if (by && table != SimulationTable::matrix) refuse("--by goes with --table matrix");
  if (arguments.find("within"))
    refuse("--within adds to the report, not to a table: drop --csv, --table and --by");
  return table;
}

Exit run_simulate(const Arguments& arguments) {
  const std::optional<SimulationTable> table = simulation_table_from(arguments);
  const std::optional<Field> by = arguments.find("by");
  const Grain grain = by ? read_enum<Grain>(*by) : Grain::node;
  const std::optional<double> within = percentage_from(arguments, "within");
  const HtmlOutput page(arguments);
  auto [scenario, notes] = script_or_scenario_from(arguments);
  apply_network_flags(arguments, scenario.cluster);

  Simulation simulation = simulate(scenario, {page.is_wanted() ? std::optional<Count>(0) : std::nullopt});
  simulation.warnings.insert(simulation.warnings.begin(), notes.warnings.begin(), notes.warnings.end());
  std::optional<CheapestFabric> cheapest;
  if (within) cheapest = cheapest_fabric(simulation, *within);
  if (table) {
    print((arguments.is_on("csv") ? table_csv : table_text)(simulation_table(simulation, *table, grain)));
  } else {
    print(arguments.is_on("json") ? simulation_json(simulation, cheapest)
                                  : simulation_text(simulation, cheapest, output_style()));
  }
  if (!notes.ignored_flags.empty()) log_warning("flags that were ignored: " + join(notes.ignored_flags, " "));
  for (const std::string& warning : simulation.warnings) log_warning(warning);
  page.write(
      [&, &flags = notes.ignored_flags] { return html::simulation_page(simulation, cheapest, flags); });
  return Exit::answered;
}

}  // namespace

Command simulate_command() {
  std::vector<Option> options = scenario_options();
  for (Option& option : network_options()) options.push_back(std::move(option));
  for (Option& option : script_options()) options.push_back(std::move(option));
  options.push_back({Option::Kind::value, "within",
                     "find the slowest NICs, and the most oversubscription, that cost no more than this",
                     "PERCENT"});
  options.push_back(
      one_of<SimulationTable>({Option::Kind::value, "table",
                               "print one table in full: " + join(names_of(SimulationTable{})), "NAME"}));
  options.push_back(one_of<Grain>(
      {Option::Kind::value, "by", "the matrix's rows and columns: rank, node (default) or leaf", "NAME"}));
  options.push_back(
      {Option::Kind::toggle, "csv", "print the table (matrix, unless --table names another) as CSV"});
  return {
      "simulate", "one step's traffic on a fabric: congestion, hot links and what it costs",
      "shardline simulate examples/llama3-70b.json --nodes-per-leaf 4 --oversubscription 4 --routing ecmp",
      with_html_options(std::move(options)), run_simulate};
}

}  // namespace shardline
