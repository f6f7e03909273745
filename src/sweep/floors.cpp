#include "sweep/floors.h"

#include "graph/blocks.h"
#include "roofline/roofline.h"
#include "schedule/pricer.h"

namespace shardline {
namespace {

/// Priced at this many times its size, a transfer shows its bandwidth alone.
constexpr double kMagnified = 1e12;

/// Just below an op's share of a huge kernel of its kind, which no smaller one beats. Work that does not grow
/// with the tokens, or that depends on the expert grid, counts as nothing.
double least_kernel_seconds(const Cluster& cluster, const Framework& framework, const Op& op) {
  constexpr std::int64_t huge = 1 << 20;
  Op large{.work = op.work, .flops = op.flops, .bytes = op.bytes};
  if (auto* product = std::get_if<MatmulShape>(&large.work)) {
    product->m = product->n = product->k = huge;
    return 0.99 * kernel_time(cluster, framework, large).compute_seconds * op.flops / product->flops();
  }
  if (auto* attention = std::get_if<AttentionShape>(&large.work)) {
    attention->heads = huge * huge;
    return 0.99 * kernel_time(cluster, framework, large).compute_seconds * op.flops / attention->flops();
  }
  const bool grows = op.pass != Pass::weight_gradient && (op.part == Part::attention || op.part == Part::mlp);
  return grows ? kernel_time(cluster, framework, large).memory_seconds : 0;
}

struct Loads {
  StepFloors::Load dense;
  StepFloors::Load experts;
};

void add_op(Loads& loads, const Op& op, double times, const Cluster& cluster, const Layout& layout,
            const TransferPricer& pricer) {
  const Plan& plan = layout.plan;
  // A capacity or an imbalance rounds the rows up, so they do not scale with the tokens.
  if ((plan.capacity_factor || plan.imbalance != 1) && (op.part == Part::experts || op.part == Part::router))
    return;
  loads.dense.kernels += times * least_kernel_seconds(cluster, layout.framework, op);
  const auto* transfer = std::get_if<Transfer>(&op.work);
  if (transfer == nullptr) return;
  Transfer magnified = *transfer;
  magnified.skew *= kMagnified;
  const double seconds = times * pricer.seconds(magnified) / kMagnified;
  StepFloors::Load& load =
      transfer->group == Group::tp || transfer->group == Group::cp ? loads.dense : loads.experts;
  const bool overlaps_elsewhere = plan.ep_overlap && axis_of(transfer->group) == Axis::ep;
  if (overlaps_elsewhere) return;
  load.traffic += seconds;
  if (transfer->overlap == Overlap::none) load.blocking += seconds;
}

/// From the setting on one stage, without recompute, which only adds work.
Loads loads_of(const SweepQuestion& question, const LayerSetting& setting) {
  const SweepCase& sweep_case = question.cases[setting.case_index];
  Plan plan = plan_of(sweep_case, setting.knobs);
  plan.pp = plan.vpp = plan.micro_batch = 1;
  plan.global_batch = exact_div(plan.gpus, plan.tp * plan.cp);
  plan.split = {};
  const Layout layout = make_layout(question.model, question.framework, plan);
  const ModelGraph graph = build_graph(layout);
  const TransferPricer pricer(sweep_case.cluster, layout);
  const double sequences = sweep_case.plan.global_batch.real() / layout.plan.dp.real();
  Loads loads;
  for (const BlockRun run : layout.stages.front().blocks) {
    for (const Op& op : graph[run.id].ops)
      add_op(loads, op, sequences * run.count.real(), sweep_case.cluster, layout, pricer);
  }
  return loads;
}

}  // namespace

StepFloors::Key StepFloors::dense_key(const LayerSetting& setting) {
  return {setting.case_index, setting.knobs[Knob::tp], setting.knobs[Knob::cp], setting.knobs[Knob::sp]};
}

StepFloors::Key StepFloors::expert_key(const LayerSetting& setting) {
  return {setting.case_index, setting.knobs[Knob::ep], setting.knobs[Knob::etp], 0};
}

StepFloors::StepFloors(const SweepQuestion& question, const std::vector<LayerSetting>& settings) {
  for (const LayerSetting& setting : settings) {
    if (!has_usual_order(question.cases[setting.case_index].plan)) continue;
    if (dense_.contains(dense_key(setting)) && experts_.contains(expert_key(setting))) continue;
    const Loads loads = loads_of(question, setting);
    dense_.try_emplace(dense_key(setting), loads.dense);
    experts_.try_emplace(expert_key(setting), loads.experts);
  }
}

double StepFloors::seconds(const LayerSetting& setting) const {
  const auto dense = dense_.find(dense_key(setting));
  const auto experts = experts_.find(expert_key(setting));
  if (dense == dense_.end() || experts == experts_.end()) return 0;
  const Load& load = dense->second;
  return std::max(load.kernels + load.blocking, load.traffic) + experts->second.blocking;
}

}  // namespace shardline
