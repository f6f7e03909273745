#include "sweep/space.h"

#include <cmath>
#include <numeric>

#include "base/format.h"
#include "base/units.h"
#include "parallel/divisors.h"
#include "parallel/validity.h"
#include "spec/keys.h"

namespace shardline {
namespace {

Count common_divisor(Count a, Count b) { return std::gcd(a.value(), b.value()); }

/// Only a guess at the order: good plans found early let the bounds drop more of the rest.
double distance_from_usual(const LayerSetting& setting) {
  const auto steps = [&](Knob knob, double usual) {
    return std::abs(std::log2(setting.knobs[knob] / usual));
  };
  const double experts = setting.knobs[Knob::ep] > 1 ? steps(Knob::ep, 8) / 2 + steps(Knob::etp, 1) : 1;
  return steps(Knob::tp, 4) / 2 + steps(Knob::cp, 1) + steps(Knob::micro_batch, 1) + experts;
}

class SettingLister {
 public:
  SettingLister(const SweepQuestion& question, std::vector<LayerSetting>& settings, std::size_t case_index)
      : question_(question),
        settings_(settings),
        plan_(question.cases[case_index].plan),
        setting_{case_index, {}} {
    batches_ = divisors_of(plan_.global_batch);
    std::erase_if(batches_, [&](Count size) {
      return size > kMaxMicroBatch || !question.allowed[Knob::micro_batch].admits(size);
    });
  }

  void run() {
    for (const Count tp : sizes(Knob::tp, common_divisor(plan_.gpus, question_.model.heads), Feature::tp)) {
      if (tp > question_.model.kv_heads &&
          !question_.allowed[Knob::tp].admits(tp, has(Feature::tp_above_kv_heads)))
        continue;
      setting_.knobs[Knob::tp] = as_knob(tp);
      for (const Count cp :
           sizes(Knob::cp, common_divisor(exact_div(plan_.gpus, tp), plan_.seq), Feature::cp)) {
        setting_.knobs[Knob::cp] = as_knob(cp);
        add_sequence_parallel(tp);
      }
    }
  }

 private:
  [[nodiscard]] bool has(Feature feature) const { return question_.framework.features.contains(feature); }

  [[nodiscard]] std::vector<Count> sizes(Knob knob, Count multiple, Feature feature) const {
    std::vector<Count> all = divisors_of(multiple);
    std::erase_if(all, [&](Count size) {
      return size.real() > kMaxHeads || !question_.allowed[knob].admits(size, size == 1 || has(feature));
    });
    return all;
  }

  void add_sequence_parallel(Count tp) {
    const Allowed& allowed = question_.allowed[Knob::sp];
    const bool without =
        allowed.admits(0, tp == 1 || !question_.model.moe || has(Feature::experts_without_sp));
    const bool with = allowed.admits(1, has(Feature::sp)) && (tp > 1 || !without);
    for (const bool sp : {true, false}) {
      setting_.knobs[Knob::sp] = sp ? 1 : 0;
      if (sp ? with : without) add_experts(tp);
    }
  }

  void add_experts(Count tp) {
    const std::optional<Moe>& moe = question_.model.moe;
    for (const Count ep : sizes(Knob::ep, moe ? common_divisor(plan_.gpus, moe->experts) : 1, Feature::ep)) {
      const std::vector<Count> widths =
          moe ? sizes(Knob::etp, common_divisor(exact_div(plan_.gpus, ep), moe->expert_ffn), Feature::tp)
              : std::vector{tp};
      for (const Count etp : widths) {
        setting_.knobs[Knob::ep] = as_knob(ep);
        setting_.knobs[Knob::etp] = as_knob(etp);
        if (divides_the_model()) add_micro_batches();
      }
    }
  }

  /// With one stage and one micro-batch, only the layers' own rules can refuse a plan.
  [[nodiscard]] bool divides_the_model() const {
    Plan plan = plan_;
    set_knobs(plan, setting_.knobs);
    plan.pp = plan.vpp = plan.micro_batch = 1;
    plan.global_batch = plan.dp = exact_div(plan.gpus, plan.tp * plan.cp);
    plan.shard = plan.dp * plan.cp;
    plan.recompute_layers = 0;
    try {
      check_plan(question_.model, plan);
      return true;
    } catch (const InputError&) {
      return false;
    }
  }

  void add_micro_batches() {
    for (const Count size : batches_) {
      setting_.knobs[Knob::micro_batch] = as_knob(size);
      if (pipeline_depths(question_, setting_).empty()) continue;
      setting_.oddness = static_cast<float>(distance_from_usual(setting_));
      settings_.push_back(setting_);
    }
    if (settings_.size() > kMaxLayerSettings) {
      refuse(
          "the sweep is too large: {} of its {} cases already have more than {} ways to shard a layer: "
          "narrow a range",
          setting_.case_index + 1, question_.cases.size(), format_grouped(Count{kMaxLayerSettings}));
    }
  }

  const SweepQuestion& question_;
  std::vector<LayerSetting>& settings_;
  const Plan& plan_;
  LayerSetting setting_;
  std::vector<Count> batches_;
};

bool can_split(Count layers, Count chunks, SplitRule rule) {
  if (rule == SplitRule::even) return divides(chunks, layers);
  return rule == SplitRule::balanced ? chunks <= layers + 1 : divides(chunks, layers + 2);
}

bool same_chunks(const std::vector<Stage>& a, const std::vector<Stage>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Stage& x, const Stage& y) { return x.chunks == y.chunks; });
}

}  // namespace

std::vector<LayerSetting> layer_settings(const SweepQuestion& question) {
  std::vector<LayerSetting> settings;
  for (std::size_t index = 0; index < question.cases.size(); ++index)
    SettingLister(question, settings, index).run();
  std::sort(settings.begin(), settings.end(), [](const LayerSetting& a, const LayerSetting& b) {
    return std::tie(a.case_index, a.oddness, a.knobs.values) <
           std::tie(b.case_index, b.oddness, b.knobs.values);
  });
  return settings;
}

std::vector<Count> pipeline_depths(const SweepQuestion& question, const LayerSetting& setting) {
  const Plan& plan = question.cases[setting.case_index].plan;
  const Knobs& knobs = setting.knobs;
  const Count rest = exact_div(plan.gpus, Count{knobs[Knob::tp]} * knobs[Knob::cp]);
  const Count expert_gpus = question.model.moe ? Count{knobs[Knob::ep]} * knobs[Knob::etp] : 1;
  std::vector<Count> depths = divisors_of(common_divisor(rest, exact_div(plan.gpus, expert_gpus)));
  std::erase_if(depths, [&](Count pp) {
    const Count dp = exact_div(rest, pp);
    return pp > question.model.layers + 2 || pp.real() > kMaxStages ||
           !divides(dp * knobs[Knob::micro_batch], plan.global_batch) ||
           !question.allowed[Knob::pp].admits(pp,
                                              pp == 1 || question.framework.features.contains(Feature::pp)) ||
           !question.allowed[Knob::dp].admits(dp);
  });
  return depths;
}

std::vector<PipelineChoice> pipeline_choices(const SweepQuestion& question, const BlockTable& blocks,
                                             Plan plan) {
  const Count layers = question.model.layers;
  const Count most =
      plan.pp == 1 ? 1
                   : std::min<Count>(floor_div(layers + 2, plan.pp), static_cast<std::int64_t>(kMaxStages));
  const std::vector<Count> listed = plan.split.layers;
  std::vector<PipelineChoice> choices;
  for (plan.vpp = 1; plan.vpp <= most; ++plan.vpp) {
    if (!question.allowed[Knob::vpp].admits(
            plan.vpp, plan.vpp == 1 || question.framework.features.contains(Feature::vpp)))
      continue;
    const auto first = static_cast<std::ptrdiff_t>(choices.size());
    for (const SplitRule rule : all_of_enum<SplitRule>()) {
      const Count chunks = plan.pp * plan.vpp;
      const bool possible = listed.empty() ? can_split(layers, chunks, rule) : count_of(listed) == chunks;
      if (!possible || !question.allowed[Knob::split].admits(static_cast<int>(rule))) continue;
      plan.split.rule = rule;
      std::vector<Stage> stages = assign_stages(question.model, blocks, plan, chunk_placement(plan));
      if (std::any_of(choices.begin() + first, choices.end(),
                      [&](const PipelineChoice& c) { return same_chunks(c.stages, stages); }))
        continue;
      choices.push_back({plan.vpp, rule, std::move(stages)});
    }
  }
  return choices;
}

std::vector<ShardingChoice> sharding_choices(const SweepQuestion& question, const Plan& plan) {
  const Framework& framework = question.framework;
  const Count copies = plan.dp * plan.cp;
  const Count expert_copies =
      question.model.moe ? exact_div(plan.gpus, plan.etp * plan.ep * plan.pp) : copies;
  const Allowed& shards = question.allowed[Knob::shard];
  const auto admits = [&](int zero) {
    constexpr std::array stages{Feature::zero1, Feature::zero2, Feature::zero3};
    return question.allowed[Knob::zero].admits(
        zero, zero == 0 || framework.features.contains(stages.at(static_cast<std::size_t>(zero - 1))));
  };
  std::vector<ShardingChoice> choices;
  const bool unsharded = admits(0) && shards.admits(copies);
  if (unsharded) choices.push_back({0, copies});
  const bool two_is_three =
      framework.zero2_shards_weights && (!plan.reshard || (plan.pp > 1 && framework.pipeline_stays_gathered));
  for (const Count shard : divisors_of(copies)) {
    const Count replicas = exact_div(copies, shard);
    if (!shards.admits(shard) || !divides(replicas, expert_copies)) continue;
    const bool shards_nothing = shard == 1 && expert_copies == replicas;
    for (int zero = 1; zero <= 3; ++zero) {
      if (!admits(zero) || (zero == 2 && two_is_three && admits(3)) || (shards_nothing && !choices.empty()))
        continue;
      choices.push_back({zero, shard});
    }
  }
  return choices;
}

}  // namespace shardline
