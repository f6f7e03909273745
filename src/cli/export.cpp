#include "cli/console.h"
#include "cli/scenario_options.h"
#include "input/scalars.h"
#include "report/export_megatron.h"
#include "report/export_torchtitan.h"

namespace shardline {
namespace {

enum class ExportFormat : std::uint8_t { megatron, torchtitan };
constexpr auto names_of(ExportFormat /*tag*/) { return name_list("megatron", "torchtitan"); }

void print_launch(const Launch& launch, const Arguments& arguments) {
  print(arguments.is_on("json") ? launch_json(launch) : launch_text(launch));
  for (const std::string& warning : launch.warnings) log_warning(warning);
}

Exit run_export(const Arguments& arguments) {
  const auto format = read_enum<ExportFormat>(arguments.at("format"));
  const Scenario scenario = scenario_from(arguments);
  const Layout layout = make_layout(scenario.model, scenario.framework, scenario.plan);
  switch (format) {
    case ExportFormat::megatron: print_launch(megatron_launch(layout, scenario.cluster), arguments); break;
    case ExportFormat::torchtitan:
      print_launch(torchtitan_launch(layout, scenario.cluster), arguments);
      break;
  }
  return Exit::answered;
}

}  // namespace

Command export_command() {
  std::vector<Option> options = scenario_options();
  options.push_back(one_of<ExportFormat>({.key = "format",
                                          .help = "what to write: " + join(names_of(ExportFormat{})),
                                          .type = "NAME",
                                          .required = true}));
  return {"export", "a plan as the launch flags of a training framework",
          "shardline export examples/gpt3-175b.json --format megatron", std::move(options), run_export};
}

}  // namespace shardline
