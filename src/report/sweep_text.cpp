#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "estimate/estimate.h"
#include "report/sweep_report.h"
#include "report/table.h"

namespace shardline {
namespace {

Estimate estimate_of(const SweepQuestion& question, const Candidate& candidate) {
  const SweepCase& sweep_case = question.cases[candidate.case_index];
  return estimate(
      {question.model, sweep_case.cluster, question.framework, plan_of(sweep_case, candidate.knobs)},
      question.budget);
}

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
  cells.emplace_back("memory",
                     Cell{format_bytes(priced.fullest_memory().reserved) + (priced.tight ? "!" : " ")});
  if (cost.days) cells.emplace_back("days", real_cell(*cost.days));
  if (cost.price) {
    cells.emplace_back("price", Cell{format_grouped(static_cast<WideCount>(*cost.price))});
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

std::string nearest_miss_text(const SweepQuestion& question, const SweepTally& tally, Style style) {
  const std::optional<Candidate>& miss = tally.nearest_miss();
  if (!miss) return {};
  const std::string table = table_text(plans_table(question, std::span(&*miss, 1)));
  if (tally.too_slow > 0) {
    return fmt::format("{} The nearest takes {:.3g} days, so it needs about {:.2g} times the GPUs.\n\n{}",
                       style.bad("No plan meets the deadline."), miss->score.first,
                       miss->score.first / question.most_days.value_or(1), table);
  }
  std::vector<std::string> changes;
  for (const Remedy& remedy : estimate_of(question, *miss).remedies)
    changes.push_back(remedy.key + "=" + remedy.value);
  return fmt::format("{} The nearest needs {} more per GPU.\n\n{}\n{}\n", style.bad("No plan fits."),
                     format_bytes(miss->score.first), table,
                     changes.empty()
                         ? "To find how many GPUs it takes, pass a range to --gpus with --objective gpus."
                         : "It would fit with " + join(changes, " or ") + ".");
}

std::string tally_text(const SweepTally& tally) {
  std::vector<std::string> parts{format_grouped(tally.accepted) + " priced and accepted"};
  if (tally.too_big > 0) parts.push_back(format_grouped(tally.too_big) + " too big for the memory");
  if (tally.too_slow > 0) parts.push_back(format_grouped(tally.too_slow) + " too slow for the deadline");
  if (tally.bounded > 0) parts.push_back(format_grouped(tally.bounded) + " shown by a bound to be slower");
  return fmt::format("{} valid plans: {}\n", format_grouped(tally.plans()), join(parts));
}

}  // namespace

std::string sweep_text(const SweepQuestion& question, const SweepResult& result, Style style) {
  const SweepCase& first = question.cases.front();
  const std::string where =
      question.cases.size() == 1
          ? fmt::format("on {} x {}", format_grouped(first.plan.gpus), printable(first.cluster.name))
          : fmt::format("in {} cases", question.cases.size());
  std::string text = fmt::format("{} {} with {}, by {}\n", style.heading(printable(question.model.name)),
                                 where, printable(question.framework.name), name_of(question.goal));
  if (result.partial) text += style.bad("Partial: the sweep was stopped, and better plans may exist.") + "\n";
  text += "\n";
  if (result.best.empty())
    return text + nearest_miss_text(question, result.tally, style) + "\n" + tally_text(result.tally);
  return text + table_text(plans_table(question, result.best)) +
         fmt::format(
             "\n~ within {:.0f}% of the best, too close for the model to tell apart; ! tight in memory\n",
             100 * kRankingError) +
         tally_text(result.tally);
}

}  // namespace shardline
