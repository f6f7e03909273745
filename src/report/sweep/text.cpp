#include "base/text.h"
#include "base/format.h"
#include "base/units.h"
#include "estimate/estimate.h"
#include "output/table.h"
#include "report/sweep/report.h"

namespace shardline {

Estimate estimate_of(const SweepQuestion& question, const Candidate& candidate) {
  const SweepCase& sweep_case = question.cases[candidate.case_index];
  return estimate(
      {question.model, sweep_case.cluster, question.framework, plan_of(sweep_case, candidate.knobs)},
      question.budget);
}

namespace {

/// The largest part of the step that is not compute.
std::string largest_loss(const StepTime& step) {
  const std::vector<StepPart> parts = step_parts(step);
  const StepPart& largest =
      *std::max_element(parts.begin() + 1, parts.end(), [](auto a, auto b) { return a.seconds < b.seconds; });
  return fmt::format("{} {:.0f}%", largest.name, 100 * largest.seconds / step.seconds);
}

bool is_too_close(const SweepQuestion& question, const Candidate& best, const Candidate& other) {
  const bool timed = question.goal == SweepGoal::time || question.goal == SweepGoal::cost;
  return timed && &other != &best && other.score.first <= best.score.first * (1 + kRankingError);
}

using TitledCells = std::vector<std::pair<std::string_view, Cell>>;

void add_figures(TitledCells& cells, const Estimate& priced, SweepGoal goal) {
  const RunCost& cost = priced.cost;
  cells.emplace_back("step", seconds_cell(priced.step.seconds));
  cells.emplace_back("MFU", percent_cell(priced.mfu));
  Cell memory = bytes_cell(priced.fullest_memory().reserved);
  memory.shown += priced.tight ? "!" : " ";
  cells.emplace_back("memory", memory);
  if (cost.days) cells.emplace_back("days", real_cell(*cost.days));
  if (cost.price) {
    cells.emplace_back(
        "price", Cell{format_grouped(static_cast<WideCount>(*cost.price)), real_cell(*cost.price).exact});
  } else if (cost.price_per_billion_tokens) {
    cells.emplace_back("per G tokens", real_cell(*cost.price_per_billion_tokens));
  }
  if (goal == SweepGoal::nic) {
    WideCount bytes = 0;
    for (const LinkBytes& links : priced.cluster_traffic.values) bytes += links.nic;
    cells.emplace_back("over NICs", bytes_cell(bytes));
  }
  cells.emplace_back("loses to", text_cell(largest_loss(priced.step)));
}

TitledCells plan_cells(const SweepQuestion& question, const Candidate& candidate, const std::string& rank) {
  const SweepCase& sweep_case = question.cases[candidate.case_index];
  TitledCells cells{{"#", text_cell(rank)}};
  if (question.cases.size() > 1) cells.emplace_back("case", text_cell(sweep_case.label));
  for (const Knob knob : all_of_enum<Knob>()) {
    if (!question.model.moe && (knob == Knob::ep || knob == Knob::etp)) continue;
    cells.emplace_back(knob == Knob::micro_batch ? "micro" : name_of(knob),
                       text_cell(knob_text(sweep_case, candidate.knobs, knob)));
  }
  add_figures(cells, estimate_of(question, candidate), question.goal);
  return cells;
}

}  // namespace

Table plans_table(const SweepQuestion& question, std::span<const Candidate> candidates) {
  Table table;
  const Candidate* best = candidates.data();
  for (const Candidate& candidate : candidates) {
    if (question.each_case && candidate.case_index != best->case_index) best = &candidate;
    std::vector<Cell>& row = table.rows.emplace_back();
    const std::string rank =
        fmt::format("{}{}", table.rows.size(), is_too_close(question, *best, candidate) ? "~" : "");
    for (auto& [title, cell] : plan_cells(question, candidate, rank)) {
      if (table.rows.size() == 1) table.header.emplace_back(title);
      row.push_back(std::move(cell));
    }
  }
  return table;
}

std::string plan_marks_key() {
  return fmt::format("~ within {:.0f}% of the best, too close for the model to tell apart; ! tight in memory",
                     100 * kRankingError);
}

MissAdvice miss_advice(const SweepQuestion& question, const SweepTally& tally, const Candidate& miss) {
  if (tally.too_slow > 0) {
    return {"No plan meets the deadline.",
            fmt::format("The nearest takes {:.3g} days, so it needs about {:.2g} times the GPUs.",
                        miss.score.first, miss.score.first / question.most_days.value_or(1))};
  }
  std::vector<std::string> changes;
  for (const Remedy& remedy : estimate_of(question, miss).remedies)
    changes.push_back(remedy.key + "=" + remedy.value);
  return {"No plan fits.", fmt::format("The nearest needs {} more per GPU.", format_bytes(miss.score.first)),
          changes.empty() ? "To find how many GPUs it takes, pass a range to --gpus with --objective gpus."
                          : "It would fit with " + join(changes, " or ") + "."};
}

std::string tally_text(const SweepTally& tally) {
  std::vector<std::string> parts{format_grouped(tally.accepted) + " priced and accepted"};
  if (tally.too_big > 0) parts.push_back(format_grouped(tally.too_big) + " too big for the memory");
  if (tally.too_slow > 0) parts.push_back(format_grouped(tally.too_slow) + " too slow for the deadline");
  if (tally.bounded > 0) parts.push_back(format_grouped(tally.bounded) + " shown by a bound to be slower");
  return fmt::format("{} valid plans: {}\n", format_grouped(tally.plans()), join(parts));
}

std::string sweep_title(const SweepQuestion& question, Style style) {
  const SweepCase& first = question.cases.front();
  const std::string where =
      question.cases.size() == 1
          ? fmt::format("on {} x {}", format_grouped(first.plan.gpus), printable(first.cluster.name))
          : fmt::format("in {} cases", question.cases.size());
  return fmt::format("{} {} with {}, by {}\n", style.heading(printable(question.model.name)), where,
                     printable(question.framework.name), name_of(question.goal));
}

std::string sweep_text(const SweepQuestion& question, const SweepResult& result, Style style) {
  std::string text = sweep_title(question, style);
  if (result.partial) text += style.bad(std::string(kPartialSweep)) + "\n";
  text += "\n";
  if (!result.best.empty()) {
    text += table_text(plans_table(question, result.best)) + "\n" + plan_marks_key();
  } else if (const std::optional<Candidate>& miss = result.tally.nearest_miss()) {
    const MissAdvice advice = miss_advice(question, result.tally, *miss);
    text += fmt::format("{} {}\n\n{}", style.bad(advice.verdict), advice.distance,
                        table_text(plans_table(question, std::span(&*miss, 1))));
    if (!advice.remedy.empty()) text += "\n" + advice.remedy + "\n";
  }
  return text + "\n" + tally_text(result.tally);
}

}  // namespace shardline
