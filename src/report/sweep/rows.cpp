#include "estimate/run_cost.h"
#include "input/specs.h"
#include "output/table.h"
#include "presets/presets.h"
#include "report/cost_json.h"
#include "report/spec_json.h"
#include "report/sweep/report.h"

namespace shardline {
namespace {

bool is_preset(const Framework& framework) {
  const auto all = presets();
  return std::any_of(all.begin(), all.end(), [&](const Preset& preset) {
    return preset.kind == PresetKind::framework && preset.name == framework.name &&
           load_framework(framework.name) == framework;
  });
}

void write_plan(JsonWriter& json, const SweepQuestion& question, const Candidate& candidate,
                bool preset_framework) {
  json.key("plan").object([&] {
    if (preset_framework) {
      json.member("framework", question.framework.name);
    } else {
      json.key("framework").object([&] { write_keys(json, question.framework); });
    }
    write_keys(json, plan_of(question.cases[candidate.case_index], candidate.knobs));
  });
}

void write_candidate(JsonWriter& json, const SweepQuestion& question, const Candidate& candidate,
                     bool preset_framework, bool timed) {
  const SweepCase& sweep_case = question.cases[candidate.case_index];
  json.object(
      [&] {
        if (timed) {
          json.member("seconds", candidate.seconds);
          write_cost_members(json, run_cost(sweep_case.plan, candidate.seconds, question.budget));
        }
        json.member("reserved_bytes", candidate.reserved_bytes);
        json.member("headroom_bytes", usable_bytes(sweep_case.cluster) - candidate.reserved_bytes);
        json.member("cluster", sweep_case.cluster.name);
        json.member("node_gbit_per_s", sweep_case.cluster.node_gbit_per_s);
        write_plan(json, question, candidate, preset_framework);
      },
      JsonWriter::Style::one_line);
}

/// One row, with its header.
Table csv_row(const SweepQuestion& question, const Candidate& candidate) {
  const SweepCase& sweep_case = question.cases[candidate.case_index];
  Table table{{}, {{}}};
  const auto add = [&](std::string_view name, Cell cell) {
    table.header.emplace_back(name);
    table.rows.front().push_back(std::move(cell));
  };
  add("model", text_cell(question.model.name));
  add("cluster", text_cell(sweep_case.cluster.name));
  add("case", text_cell(sweep_case.label));
  add("gpus", count_cell(sweep_case.plan.gpus));
  add("seq", count_cell(sweep_case.plan.seq));
  add("global_batch", count_cell(sweep_case.plan.global_batch));
  for (const Knob knob : all_of_enum<Knob>())
    add(name_of(knob), text_cell(knob_text(sweep_case, candidate.knobs, knob)));
  add("seconds", seconds_cell(candidate.seconds));
  add("reserved_bytes", bytes_cell(candidate.reserved_bytes));
  const RunCost cost = run_cost(sweep_case.plan, candidate.seconds, question.budget);
  if (cost.days) add("days", real_cell(*cost.days));
  if (cost.price) add("price", real_cell(*cost.price));
  if (cost.price_per_billion_tokens)
    add("price_per_billion_tokens", real_cell(*cost.price_per_billion_tokens));
  return table;
}

}  // namespace

std::string knob_text(const SweepCase& sweep_case, const Knobs& knobs, Knob knob) {
  if (knob == Knob::sp) return knobs[knob] != 0 ? "true" : "false";
  if (knob == Knob::recompute) return std::string(name_of(static_cast<Recompute>(knobs[knob])));
  if (knob != Knob::split) return std::to_string(knobs[knob]);
  const std::vector<Count>& listed = sweep_case.plan.split.layers;
  return listed.empty() ? std::string(name_of(static_cast<SplitRule>(knobs[knob]))) : join(listed, " ");
}

std::string scenario_json(const SweepQuestion& question, const Candidate& candidate) {
  JsonWriter json;
  json.object([&] {
    json.key("model").object([&] { write_keys(json, question.model); });
    json.key("cluster").object([&] { write_keys(json, question.cases[candidate.case_index].cluster); });
    write_plan(json, question, candidate, is_preset(question.framework));
  });
  return json.take() + "\n";
}

SweepRows::SweepRows(const SweepQuestion& question, RowFormat format)
    : question_(question), format_(format), preset_framework_(is_preset(question.framework)) {}

std::string SweepRows::start() {
  if (std::exchange(started_, true)) return {};
  if (format_ == RowFormat::csv) return join(csv_row(question_, {}).header, ",") + "\n";
  json_.open('{');
  json_.member("schema", Count{1});
  json_.member("objective", question_.goal);
  json_.key("plans").open('[');
  return {};
}

std::string SweepRows::row(const Candidate& candidate) {
  const std::string header = start();
  if (format_ == RowFormat::csv) return header + csv_line(csv_row(question_, candidate).rows.front());
  write_candidate(json_, question_, candidate, preset_framework_, true);
  return json_.take();
}

std::string SweepRows::finish(const SweepResult& result) {
  std::string header = start();
  if (format_ == RowFormat::csv) return header;
  const SweepTally& tally = result.tally;
  json_.close(']');
  json_.member("partial", result.partial);
  json_.member("valid", tally.plans());
  json_.member("evaluated", tally.evaluated);
  json_.member("accepted", tally.accepted);
  json_.member("too_big", tally.too_big);
  json_.member("too_slow", tally.too_slow);
  json_.member("bounded", tally.bounded);
  if (const std::optional<Candidate>& miss = tally.nearest_miss(); miss && tally.accepted == 0) {
    write_candidate(json_.key("nearest_miss"), question_, *miss, preset_framework_, tally.too_slow > 0);
  }
  json_.close('}');
  return json_.take() + "\n";
}

}  // namespace shardline
