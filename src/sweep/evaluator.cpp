#include "sweep/evaluator.h"

#include "base/error.h"
#include "estimate/run_cost.h"
#include "traffic/links.h"

namespace shardline {
namespace {

/// A bound and the time that it bounds add their terms in different orders.
constexpr double kRoundingRoom = 1 - 1e-9;

void keep_least(std::optional<Candidate>& least, const std::optional<Candidate>& other) {
  if (other && (!least || *other < *least)) least = other;
}

}  // namespace

void SweepTally::add(const SweepTally& other) {
  evaluated += other.evaluated;
  accepted += other.accepted;
  too_big += other.too_big;
  too_slow += other.too_slow;
  bounded += other.bounded;
  keep_least(smallest_miss, other.smallest_miss);
  keep_least(fastest_miss, other.fastest_miss);
}

Evaluator::Evaluator(const SweepQuestion& question, bool keep_all)
    : question_(question),
      keep_all_(keep_all),
      prunes_(!keep_all && !question.exhaustive &&
              (question.goal == SweepGoal::time || question.goal == SweepGoal::cost ||
               question.goal == SweepGoal::gpus)),
      layout_{.model = question.model, .framework = question.framework},
      ranking_(question) {}

SettingResult Evaluator::evaluate(const LayerSetting& setting, Score threshold, double floor_seconds) {
  if (setting.case_index != setting_.case_index) {
    pipelines_.clear();
    counts_.clear();
  }
  layout_.plan = question_.cases[setting.case_index].plan;
  setting_ = setting;
  cluster_ = &question_.cases[setting.case_index].cluster;
  threshold_ = threshold;
  ranking_ = Ranking(question_);
  result_ = {};
  block_key_.reset();
  floor_seconds_ = floor_seconds;
  const std::vector<Count> depths = pipeline_depths(question_, setting);
  for (const Recompute recompute : all_of_enum<Recompute>()) {
    const bool meant =
        recompute != Recompute::none || question_.cases[setting.case_index].plan.recompute_layers == 0;
    if (!question_.allowed[Knob::recompute].admits(static_cast<int>(recompute), meant)) continue;
    for (const Count pp : depths) evaluate_depth(pp, recompute);
  }
  if (!keep_all_) result_.candidates = ranking_.sorted();
  return std::move(result_);
}

std::vector<PipelineChoice>& Evaluator::pipelines_at(Count pp, Recompute recompute) {
  const auto [entry, fresh] = pipelines_.try_emplace({pp, recompute != Recompute::none});
  if (fresh) entry->second = pipeline_choices(question_, layout_.plan);
  return entry->second;
}

void Evaluator::evaluate_depth(Count pp, Recompute recompute) {
  const SweepCase& sweep_case = question_.cases[setting_.case_index];
  Knobs& knobs = setting_.knobs;
  const Count dp = exact_div(sweep_case.plan.gpus, pp * knobs[Knob::tp] * knobs[Knob::cp]);
  const bool hopeless = cannot_win(floor_seconds_);
  const bool grouped = divides(pp * dp * knobs[Knob::micro_batch], sweep_case.plan.global_batch);
  // In the usual rank order, only the numbers of dense and of expert copies decide how the state can be
  // sharded.
  const std::int32_t unusual = has_usual_order(sweep_case.plan) ? 0 : 1;
  const CountKey key{as_knob(pp),     knobs[Knob::tp],           knobs[Knob::ep] * knobs[Knob::etp],
                     grouped ? 1 : 0, unusual * knobs[Knob::cp], unusual * knobs[Knob::ep]};
  if (const auto known = counts_.find(key); hopeless && known != counts_.end()) {
    result_.tally.bounded += known->second;
    return;
  }

  knobs[Knob::pp] = as_knob(pp);
  knobs[Knob::dp] = as_knob(dp);
  knobs[Knob::recompute] = static_cast<std::int32_t>(recompute);
  knobs[Knob::vpp] = 1;
  layout_.plan = plan_of(sweep_case, knobs);
  fill_types(layout_);
  layout_.order = pipeline_order(layout_.plan);
  list_shardings();
  if (shardings_.empty()) return;
  std::vector<PipelineChoice>& pipelines = pipelines_at(pp, recompute);
  counts_[key] = count_of(shardings_) * std::count_if(pipelines.begin(), pipelines.end(),
                                                      [&](const auto& p) { return is_usable(p); });

  if (!hopeless) refresh_blocks(pipelines);
  const bool too_slow = cannot_win(std::max(floor_seconds_, hopeless ? 0 : mean_stage_seconds_));
  for (PipelineChoice& pipeline : pipelines) {
    if (!is_usable(pipeline)) continue;
    if (too_slow || (prunes_ && cannot_win(least_seconds(pipeline.stages)))) {
      result_.tally.bounded += count_of(shardings_);
      continue;
    }
    layout_.plan.vpp = knobs[Knob::vpp] = as_knob(pipeline.vpp);
    knobs[Knob::split] = static_cast<std::int32_t>(pipeline.split);
    layout_.order = pipeline_order(layout_.plan);
    layout_.stages.swap(pipeline.stages);
    evaluate_pipeline();
    layout_.stages.swap(pipeline.stages);
  }
}

void Evaluator::list_shardings() {
  shardings_.clear();
  Plan& plan = layout_.plan;
  for (const ShardingChoice choice : sharding_choices(question_, plan)) {
    plan.zero = choice.zero;
    plan.shard = choice.shard;
    try {
      layout_.grid = make_rank_grid(plan, layout_.model.moe.has_value());
    } catch (const InputError&) {
      continue;  // an unusual rank order has no such groups
    }
    shardings_.push_back({choice, layout_.grid, {}});
  }
}

/// Unless asked for, interleaving is left to batches that Megatron can group by pp.
bool Evaluator::is_usable(const PipelineChoice& pipeline) const {
  return pipeline.vpp == 1 || divides(layout_.plan.pp, layout_.order.micro_batches) ||
         !question_.allowed[Knob::vpp].is_free();
}

void Evaluator::refresh_blocks(const std::vector<PipelineChoice>& pipelines) {
  const auto stride = [&](Group group) {
    return layout_.size(group) == 1 ? 0 : layout_.grid[group].inner.stride;
  };
  const BlockKey key{layout_.plan.recompute,
                     layout_.plan.ep_overlap && layout_.order.micro_batches > 1,
                     {stride(Group::tp), stride(Group::cp), stride(Group::ep), stride(Group::etp)}};
  if (key != block_key_) graph_ = {};
  block_key_ = key;
  if (head_copies_embedding_ != last_stage_copies_embedding(layout_)) graph_[BlockKind::head] = {};
  head_copies_embedding_ = last_stage_copies_embedding(layout_);
  // Which kinds of block there are depends on the split only if some layers are recomputed and others not.
  const std::size_t differing =
      layout_.plan.recompute_layers == 0 ? std::min<std::size_t>(1, pipelines.size()) : pipelines.size();
  for (const PipelineChoice& pipeline : std::span(pipelines).first(differing)) {
    BlockTime all;
    for (const Stage& stage : pipeline.stages) {
      for (const BlockRun run : stage.blocks) {
        BlockGraph& block = graph_[run.kind];
        if (block.ops.empty()) {
          block = build_block(layout_, run.kind);
          activations_[run.kind] = block_activations(block);
          loads_[run.kind] = allocator_load(block);
          times_[run.kind] = block_time(*cluster_, layout_, TransferPricer(*cluster_, layout_), block);
        }
        all.add(times_[run.kind],
                run.count.real() * layout_.order.micro_batches.real() / layout_.plan.pp.real());
      }
    }
    mean_stage_seconds_ = differing == 1 ? all.forward.total() + all.backward.total() : 0;
    // The average stage's kernels take the same time at every depth, and recompute only adds to them. So does
    // all its time, unless the depth moves the groups or decides whether experts overlap.
    const bool steady = has_usual_order(layout_.plan) && !layout_.plan.ep_overlap;
    const double least =
        steady ? all.forward.total() + all.backward.total() : all.forward.compute + all.backward.compute;
    if (key.recompute == Recompute::none) floor_seconds_ = std::max(floor_seconds_, least);
  }
}

bool Evaluator::cannot_win(double least_seconds) const {
  return prunes_ && timed_score(least_seconds * kRoundingRoom) > std::min(threshold_, ranking_.threshold());
}

/// A stage's own work, after the first micro-batch has reached it and before the last has left. Data-parallel
/// traffic, sends and the optimizer only add to that.
double Evaluator::least_seconds(const std::vector<Stage>& stages) const {
  const auto seconds = [&](const std::vector<BlockRun>& runs) {
    double sum = 0;
    for (const BlockRun run : runs)
      sum += run.count.real() * (times_[run.kind].forward.total() + times_[run.kind].backward.total());
    return sum;
  };
  double least = 0;
  double way = 0;
  double own = 0;
  double first = 0;
  for (const Stage& stage : stages) {
    if (!stage.like_previous) {
      own = layout_.order.micro_batches.real() * seconds(stage.blocks);
      first = layout_.plan.schedule == Schedule::zero_bubble ? 0 : seconds(stage.chunks.front());
    }
    least = std::max(least, way + own);
    way += first;
  }
  return least;
}

void Evaluator::evaluate_pipeline() {
  // A stage like the one before holds fewer micro-batches, unless it puts off more weight gradients.
  stage_activations_.clear();
  for (Count stage = 0; stage < layout_.plan.pp; ++stage) {
    if (layout_.stages[stage.index()].like_previous && layout_.plan.schedule != Schedule::zero_bubble)
      continue;
    stage_activations_.emplace_back(stage, stage_activation_bytes(layout_, stage, activations_));
  }
  for (Sharded& sharded : shardings_) evaluate_plan(sharded);
}

void Evaluator::evaluate_plan(Sharded& sharded) {
  layout_.plan.zero = setting_.knobs[Knob::zero] = as_knob(sharded.choice.zero);
  layout_.plan.shard = setting_.knobs[Knob::shard] = as_knob(sharded.choice.shard);
  layout_.grid = sharded.grid;
  if (!sharded.weights) {
    sharded.weights = std::make_unique<ModelWeights>();
    ModelWeights& weights = *sharded.weights;
    for (const BlockKind kind : all_of_enum<BlockKind>()) {
      if (!graph_[kind].ops.empty()) weights[kind] = total_weights(layout_, graph_[kind]);
    }
  }
  weights_ = sharded.weights.get();
  Candidate candidate{setting_.case_index, setting_.knobs};
  for (const auto& [stage, bytes] : stage_activations_) {
    candidate.reserved_bytes =
        std::max(candidate.reserved_bytes, stage_memory(layout_, stage, *weights_, bytes, loads_).reserved);
  }
  const double over =
      candidate.reserved_bytes.real() - usable_bytes(*cluster_).real() * (1 - question_.margin);
  if (over <= 0 || question_.exhaustive) {
    candidate.seconds =
        step_time(*cluster_, layout_, TransferPricer(*cluster_, layout_), *weights_, times_).seconds;
    ++result_.tally.evaluated;
  }
  if (over <= 0) {
    judge(candidate);
    return;
  }
  ++result_.tally.too_big;
  candidate.score = {over, 0};
  keep_least(result_.tally.smallest_miss, candidate);
}

void Evaluator::judge(Candidate candidate) {
  if (question_.most_days) {
    const double days = run_cost(layout_.plan, candidate.seconds, question_.budget).days.value_or(0);
    if (days > *question_.most_days) {
      ++result_.tally.too_slow;
      candidate.score = {days, 0};
      keep_least(result_.tally.fastest_miss, candidate);
      return;
    }
  }
  ++result_.tally.accepted;
  candidate.score = timed_score(candidate.seconds);
  const double time = candidate.score.first;
  if (question_.goal == SweepGoal::headroom)
    candidate.score = {(candidate.reserved_bytes - usable_bytes(*cluster_)).real(), time};
  if (question_.goal == SweepGoal::nic)
    candidate.score = {nic_bytes() / (layout_.plan.global_batch * layout_.plan.seq).real(), time};
  if (question_.goal == SweepGoal::pareto) candidate.score = {time, candidate.reserved_bytes.real()};
  if (keep_all_) {
    result_.candidates.push_back(candidate);
  } else {
    ranking_.offer(candidate);
  }
}

Score Evaluator::timed_score(double seconds) const {
  const Plan& plan = layout_.plan;
  const double per_token = seconds / (plan.global_batch.real() * plan.seq.real());
  if (question_.goal == SweepGoal::gpus) return {plan.gpus.real(), per_token};
  // The step's own time breaks ties that the division's rounding makes.
  return {question_.goal == SweepGoal::cost ? per_token * plan.gpus.real() : per_token, seconds};
}

double Evaluator::nic_bytes() const {
  LinkBytes total;
  for (Count stage = 0; stage < layout_.plan.pp; ++stage) {
    const std::vector<TrafficRow> rows = stage_ledger(layout_, graph_, *weights_, stage);
    for (const LinkBytes& links :
         split_over_links(layout_, stage, rows, domain_in_use(*cluster_, layout_.plan.gpus)))
      total += links;
  }
  return static_cast<double>(total.nic);
}

}  // namespace shardline
