#include <unistd.h>

#include <chrono>
#include <thread>

#include <utility>
#include "cli/console.h"
#include "cli/html_output.h"
#include "cli/interrupt.h"
#include "cli/scenario_options.h"
#include "estimate/warnings.h"
#include "input/sweep_question.h"
#include "output/whole_file.h"
#include "report/sweep/page.h"
#include "report/sweep/report.h"
#include "syntax/json.h"
#include "syntax/scalars.h"

namespace shardline {
namespace {

constexpr std::int64_t kMostRanked = 100'000;
constexpr std::size_t kPlansPerRow = 5;
constexpr std::int64_t kMostPlansForFront = 1'000'000;

/// Shows a line on a terminal once the sweep has run for a while.
class ProgressLine {
 public:
  bool update(double done) {
    if (on_terminal_ && Clock::now() > next_) {
      fmt::print(stderr, "\rsweeping: {:.0f}% (Ctrl-C shows the best so far)", 100 * done);
      next_ = Clock::now() + std::chrono::milliseconds(200);
      shown_ = true;
    }
    return !was_interrupted();
  }

  void clear() const {
    if (shown_) fmt::print(stderr, "\r\x1b[K");
  }

 private:
  using Clock = std::chrono::steady_clock;
  bool on_terminal_ = isatty(STDERR_FILENO) == 1;
  bool shown_ = false;
  Clock::time_point next_ = Clock::now() + std::chrono::milliseconds(500);
};

SweepQuestion sweep_question_from(const Arguments& arguments) {
  std::optional<Value> document;
  if (const auto path = arguments.find("scenario")) document = parse_json(read_text_file(path->value.text));
  std::vector<Value> flags = scenario_flags(arguments);
  if (const auto speed = arguments.find("node_gbit_per_s")) flags.push_back(speed->value);
  SweepQuestion question = read_sweep_question(document, flags);
  if (const auto goal = arguments.find("objective")) question.goal = read_enum<SweepGoal>(*goal);
  question.margin = percentage_from(arguments, "margin", 99).value_or(0);
  if (const auto days = arguments.find("days")) question.most_days = read_real(*days, 1e-6, 1e6);
  question.budget = budget_from(arguments);
  question.each_case = arguments.is_on("each");
  question.exhaustive = arguments.is_on("exhaustive");
  question.unchecked = arguments.is_on("unchecked");
  if (question.each_case) question.top = 1;
  if (const auto top = arguments.find("top")) question.top = read_count(*top, 1, kMostRanked).index();
  if (question.most_days && !question.budget.tokens) refuse("--days needs --tokens, the length of the run");
  if (question.goal == SweepGoal::pareto && arguments.find("top"))
    refuse("--top does not go with the Pareto front, which is shown whole");
  return question;
}

std::optional<RowFormat> row_format_from(const Arguments& arguments) {
  if (arguments.is_on("json") && arguments.is_on("csv")) refuse("give one of --json and --csv");
  if (arguments.is_on("all")) {
    if (!arguments.is_on("json") && !arguments.is_on("csv"))
      refuse("--all streams rows: add --csv or --json");
    for (const std::string_view key : {"top", "objective", "each", "save", "html"}) {
      if (arguments.find(key)) refuse("--all ranks nothing: drop --{}", key);
    }
  }
  if (arguments.is_on("json")) return RowFormat::json;
  return arguments.is_on("csv") ? std::optional(RowFormat::csv) : std::nullopt;
}

std::vector<std::string> first_plan_warnings(const SweepQuestion& question, const SweepResult& result) {
  std::vector<std::string> warnings = question.warnings;
  if (result.best.empty()) return warnings;
  const SweepCase& first = question.cases[result.best.front().case_index];
  const Layout best = make_layout(question.model, question.framework, plan_of(question, result.best.front()));
  for (const std::string& warning : plan_warnings(first.cluster, best))
    warnings.push_back("the first plan: " + warning);
  return warnings;
}

/// Of all plans, or empty if that would take long: the front needs a second sweep, which prunes less.
std::vector<Candidate> pareto_front(SweepQuestion question, const SweepResult& result,
                                    const SweepControl& control) {
  if (result.partial || result.best.empty()) return {};
  if (question.goal == SweepGoal::pareto) return result.best;
  if (result.tally.valid() > kMostPlansForFront) return {};
  question.goal = SweepGoal::pareto;
  question.each_case = false;
  SweepResult front = sweep(question, control);
  if (front.partial) return {};
  return std::move(front.best);
}

Exit run_sweep(const Arguments& arguments) {
  const std::optional<RowFormat> format = row_format_from(arguments);
  SweepQuestion question = sweep_question_from(arguments);
  // The table folds plans that are alike, so it needs more of them to fill its rows.
  const bool fills_table =
      !format && !arguments.find("top") && !question.each_case && question.goal != SweepGoal::pareto;
  const std::size_t rows_shown =
      fills_table ? std::exchange(question.top, kPlansPerRow * question.top) : kMostRanked;
  const std::string save = arguments.text("save");
  const std::optional<Field> pick = arguments.find("pick");
  if (save.empty() && pick) refuse("--pick goes with --save");
  const HtmlOutput page(arguments, "save");
  const bool picks_safe = pick && pick->value.text == "safe";
  const std::size_t picked = pick && !picks_safe ? read_count(*pick, 1, kMostRanked).index() : 1;
  if (!save.empty()) check_writable(save, arguments.is_on("force"));

  SweepRows rows(question, format.value_or(RowFormat::json));
  ProgressLine progress;
  SweepControl control{std::max(1U, std::thread::hardware_concurrency()), {}, [&](double done) {
                         return progress.update(done);
                       }};
  if (const auto threads = arguments.find("threads")) control.threads = read_count(*threads, 1, 4096).index();
  if (arguments.is_on("all"))
    control.stream = [&](const Candidate& candidate) { print(rows.row(candidate)); };
  catch_interrupt();  // it ends the search with what it has
  SweepResult result = sweep(question, control);
  if (format != RowFormat::csv || !save.empty()) add_advice(question, control, result);
  progress.clear();

  if (format) {
    for (const Candidate& candidate : result.best) print(rows.row(candidate));
    print(rows.finish(result));
    if (result.partial) log_warning("the sweep was stopped, so these rows are partial");
  } else {
    print(sweep_text(question, result, rows_shown, output_style()));
  }
  const std::vector<std::string> warnings = first_plan_warnings(question, result);
  for (const std::string& warning : warnings) log_warning(warning);
  page.write([&] {
    const std::vector<Candidate> front = pareto_front(question, result, control);
    progress.clear();
    return html::sweep_page(question, result, front, warnings);
  });
  if (save.empty()) return Exit::answered;
  if (picked > result.best.size())
    throw IoError(fmt::format("nothing was saved: there is no plan {}", picked));
  const Candidate& plan = picks_safe && result.safe ? *result.safe : result.best[picked - 1];
  if (picks_safe && is_tight(plan.reserved_bytes, usable_bytes(question.cases[plan.case_index].cluster)))
    throw IoError("nothing was saved: no safe plan was found");
  write_whole_file(save, scenario_json(question, plan, result.partial), arguments.is_on("force"));
  if (result.partial) log_warning("the saved plan is the best of a sweep that was stopped, and says so");
  return Exit::answered;
}

}  // namespace

Command sweep_command() {
  std::vector<Option> options = scenario_options();
  for (Option& option : budget_options()) options.push_back(std::move(option));
  options.insert(
      options.end(),
      {{Option::Kind::value, "node_gbit_per_s", "all NICs of a node together; a list or a range", "LIST"},
       one_of<SweepGoal>({Option::Kind::value, "objective", join(names_of(SweepGoal{})), "NAME"}),
       {Option::Kind::value, "top", "plans to show (10)"},
       {Option::Kind::toggle, "each", "rank within each GPU count, cluster or other listed value"},
       {Option::Kind::value, "margin", "share of the memory that must stay free", "PERCENT"},
       {Option::Kind::value, "days", "the deadline for --tokens"},
       {Option::Kind::toggle, "exhaustive", "price every valid plan in full"},
       {Option::Kind::toggle, "unchecked", "rank plans that the framework would not launch, too"},
       {Option::Kind::value, "threads", "by default one per processor"},
       {Option::Kind::toggle, "csv", "print the plans as CSV"},
       {Option::Kind::toggle, "all", "stream every plan that fits, unranked, with --csv or --json"},
       {Option::Kind::value, "save", "write the first plan as a scenario", "FILE"},
       {Option::Kind::value, "pick", "save the plan with this number instead, or `safe`"}});
  return {"sweep", "the best plans; a key that is left out is searched, and any takes a list or a range",
          "shardline sweep --model llama3-70b --cluster h100 --gpus 256..2048 --seq 8192 --global-batch 2048 "
          "--tokens 15T --each",
          with_html_options(std::move(options)), run_sweep};
}

}  // namespace shardline
