#include "sweep/evaluator.h"

#include "base/error.h"
#include "sweep/bounds.h"
#include "traffic/links.h"

namespace shardline {
namespace {

double nic_bytes(const Cluster& cluster, const Layout& layout, const ModelGraph& graph,
                 const ModelWeights& weights) {
  LinkBytes total;
  for (Count stage = 0; stage < layout.plan.pp; ++stage) {
    const std::vector<TrafficRow> rows = stage_ledger(layout, graph, weights, stage);
    for (const LinkBytes& links :
         split_over_links(layout, stage, rows, domain_in_use(cluster, layout.plan.gpus)))
      total += links;
  }
  return static_cast<double>(total.nic);
}

}  // namespace

Evaluator::Evaluator(const SweepQuestion& question, bool keep_all)
    : question_(question),
      keep_all_(keep_all),
      layout_{
          .model = question.model, .framework = question.framework, .blocks = BlockTable(question.model)} {}

SettingResult Evaluator::evaluate(const LayerSetting& setting, Score threshold, double floor_seconds) {
  if (setting.case_index != setting_.case_index) {
    pipelines_.clear();
    plan_counts_.clear();
  }
  setting_ = setting;
  floor_seconds_ = floor_seconds;
  Judge judge(question_, current_case(), keep_all_, threshold);
  const std::vector<Count> depths = pipeline_depths(question_, setting);
  for (const Recompute recompute : all_of_enum<Recompute>()) {
    const bool meant = recompute != Recompute::none || current_case().plan.recompute_layers == 0;
    if (!question_.allowed[Knob::recompute].admits(static_cast<int>(recompute), meant)) continue;
    for (const Count pp : depths) evaluate_depth(judge, pp, recompute);
  }
  return std::move(judge).finish();
}

void Evaluator::evaluate_depth(Judge& judge, Count pp, Recompute recompute) {
  const Plan& given = current_case().plan;
  Knobs& knobs = setting_.knobs;
  const Count dp = exact_div(given.gpus, pp * knobs[Knob::tp] * knobs[Knob::cp]);
  // Unless it is asked for, interleaving is left to batches that Megatron can group by pp.
  const bool interleaves = divides(pp * dp * knobs[Knob::micro_batch], given.global_batch) ||
                           !question_.allowed[Knob::vpp].is_free();
  DepthShape shape{pp, knobs[Knob::tp], Count{knobs[Knob::ep]} * knobs[Knob::etp], interleaves};
  if (!has_usual_order(given)) shape.cp_and_ep = {knobs[Knob::cp], knobs[Knob::ep]};
  const bool hopeless = judge.cannot_win(floor_seconds_);
  if (const auto known = plan_counts_.find(shape); hopeless && known != plan_counts_.end()) {
    judge.count_bounded(known->second);
    return;
  }

  knobs[Knob::pp] = as_knob(pp);
  knobs[Knob::dp] = as_knob(dp);
  knobs[Knob::recompute] = static_cast<std::int32_t>(recompute);
  knobs[Knob::vpp] = 1;
  layout_.plan = plan_of(current_case(), knobs);
  fill_types(layout_);
  layout_.schedule = make_schedule(layout_.plan);
  std::vector<Sharded> shardings = list_shardings();
  if (shardings.empty()) return;
  std::vector<PipelineChoice>& pipelines = pipelines_at(pp, recompute);
  const auto is_usable = [&](const PipelineChoice& pipeline) { return pipeline.vpp == 1 || interleaves; };
  plan_counts_[shape] = count_of(shardings) * std::ranges::count_if(pipelines, is_usable);

  const bool too_slow = hopeless || judge.cannot_win(refresh_blocks(pipelines));
  for (PipelineChoice& pipeline : pipelines) {
    if (!is_usable(pipeline)) continue;
    if (too_slow || judge.cannot_win(least_pipeline_seconds(layout_, pipeline.stages, blocks_.times()))) {
      judge.count_bounded(count_of(shardings));
      continue;
    }
    layout_.plan.vpp = knobs[Knob::vpp] = as_knob(pipeline.vpp);
    knobs[Knob::split] = static_cast<std::int32_t>(pipeline.split);
    layout_.schedule = make_schedule(layout_.plan);
    layout_.stages.swap(pipeline.stages);
    evaluate_pipeline(judge, shardings);
    layout_.stages.swap(pipeline.stages);
  }
}

std::vector<PipelineChoice>& Evaluator::pipelines_at(Count pp, Recompute recompute) {
  const auto [entry, fresh] = pipelines_.try_emplace({pp, recompute != Recompute::none});
  if (fresh) entry->second = pipeline_choices(question_, layout_.blocks, layout_.plan);
  return entry->second;
}

std::vector<Evaluator::Sharded> Evaluator::list_shardings() {
  Plan& plan = layout_.plan;
  const std::vector<ShardingChoice> choices = sharding_choices(question_, plan);
  std::vector<Sharded> shardings;
  shardings.reserve(choices.size());
  for (const ShardingChoice choice : choices) {
    plan.zero = choice.zero;
    plan.shard = choice.shard;
    try {
      layout_.grid = make_rank_grid(plan, layout_.model.moe.has_value());
    } catch (const InputError&) {
      continue;  // an unusual rank order has no such groups
    }
    shardings.push_back({choice, layout_.grid});
  }
  return shardings;
}

/// Returns a time that no plan at this depth beats.
double Evaluator::refresh_blocks(const std::vector<PipelineChoice>& pipelines) {
  const Plan& plan = layout_.plan;
  if (pipelines.empty()) return 0;
  // Which blocks there are depends on the split only if some layers are recomputed and others not.
  if (plan.recompute_layers != 0) {
    for (const PipelineChoice& pipeline : pipelines)
      blocks_.refresh(current_case().cluster, layout_, pipeline.stages);
    return floor_seconds_;
  }
  blocks_.refresh(current_case().cluster, layout_, pipelines.front().stages);
  const BlockTime mean = mean_stage_time(layout_, pipelines.front().stages, blocks_.times());
  // The average stage's kernels take the same time at every depth, and recompute only adds to them. So does
  // all its time, unless the depth moves the groups or decides whether experts overlap.
  if (plan.recompute == Recompute::none) {
    const bool steady = has_usual_order(plan) && !plan.ep_overlap;
    floor_seconds_ =
        std::max(floor_seconds_, steady ? mean.total() : mean.forward.compute + mean.backward.compute);
  }
  return std::max(floor_seconds_, mean.total());
}

void Evaluator::evaluate_pipeline(Judge& judge, std::vector<Sharded>& shardings) {
  // A stage like the one before holds fewer micro-batches, unless it puts off more weight gradients.
  const bool later_holds_less = layout_.schedule.looped && !layout_.schedule.splits_backward;
  std::vector<StageActivations> activations;
  for (Count stage = 0; stage < layout_.plan.pp; ++stage) {
    if (layout_.stages[stage.index()].like_previous && later_holds_less) continue;
    activations.push_back({stage, stage_activation_bytes(layout_, stage, blocks_.activations())});
  }
  for (Sharded& sharded : shardings) evaluate_plan(judge, sharded, activations);
}

void Evaluator::evaluate_plan(Judge& judge, Sharded& sharded, std::span<const StageActivations> activations) {
  const Cluster& cluster = current_case().cluster;
  layout_.plan.zero = setting_.knobs[Knob::zero] = as_knob(sharded.choice.zero);
  layout_.plan.shard = setting_.knobs[Knob::shard] = as_knob(sharded.choice.shard);
  layout_.grid = sharded.grid;
  if (sharded.weights.empty()) sharded.weights = total_weights(layout_, blocks_.graph());

  Candidate candidate{setting_.case_index, setting_.knobs};
  for (const auto [stage, bytes] : activations) {
    candidate.reserved_bytes =
        std::max(candidate.reserved_bytes,
                 stage_memory(layout_, stage, sharded.weights, bytes, blocks_.loads()).reserved);
  }
  const bool fits = judge.fits(candidate.reserved_bytes);
  if (fits || question_.exhaustive) {
    if (!sharded.prices) sharded.prices.emplace(cluster, layout_, sharded.weights, blocks_.times());
    candidate.seconds = step_time(cluster, layout_, sharded.weights, *sharded.prices).seconds;
    judge.count_evaluated();
  }
  if (fits) {
    judge.consider(candidate, [&] { return nic_bytes(cluster, layout_, blocks_.graph(), sharded.weights); });
  } else {
    judge.reject_as_too_big(candidate);
  }
}

}  // namespace shardline
