#pragma once

#include <map>
#include <span>

#include "sweep/block_cache.h"
#include "sweep/judge.h"
#include "sweep/space.h"

namespace shardline {

/// Prices all plans of one layer setting with the code that `estimate` runs. It walks the inner knobs from
/// the outside in, and does each piece of work at the outermost level that it depends on:
///
///     recompute and pp     the blocks, from the BlockCache
///       vpp and split      the stages, and their activations
///         zero and shard   the weights, the memory and the step
///
/// One per thread.
class Evaluator {
 public:
  Evaluator(const SweepQuestion& question, bool keep_all);

  /// Plans that cannot score `threshold` or better may be skipped. None takes less than `floor_seconds`.
  SettingResult evaluate(const LayerSetting& setting, Score threshold, double floor_seconds);

 private:
  /// One way to shard the state. Its weights and prices are made when they are first needed.
  struct Sharded {
    ShardingChoice choice;
    RankGrid grid;
    ModelWeights weights;
    std::optional<StepPrices> prices;
  };

  /// What decides the number of plans at one depth, so that those of a hopeless setting need not be listed.
  struct DepthShape {
    Count pp;
    Count tp;
    Count expert_gpus;
    bool interleaves = false;
    std::pair<Count, Count> cp_and_ep;  ///< only in an unusual rank order

    auto operator<=>(const DepthShape&) const = default;
  };

  /// The bytes of a stage that can be the fullest.
  struct StageActivations {
    Count stage;
    Count bytes;
  };

  void evaluate_depth(Judge& judge, Count pp, Recompute recompute);
  std::vector<PipelineChoice>& pipelines_at(Count pp, Recompute recompute);
  std::vector<Sharded> list_shardings();
  double refresh_blocks(const std::vector<PipelineChoice>& pipelines);
  void evaluate_pipeline(Judge& judge, std::vector<Sharded>& shardings);
  void evaluate_plan(Judge& judge, Sharded& sharded, std::span<const StageActivations> activations);
  [[nodiscard]] const SweepCase& current_case() const { return question_.cases[setting_.case_index]; }

  const SweepQuestion& question_;
  bool keep_all_;

  // The plan at hand.
  LayerSetting setting_{~std::size_t{0}, {}};
  Layout layout_;
  BlockCache blocks_;
  double floor_seconds_ = 0;  // of the step, in any plan of this setting that comes later

  // Known of the current case.
  std::map<std::pair<Count, bool>, std::vector<PipelineChoice>> pipelines_;  // by pp and any recompute
  std::map<DepthShape, Count> plan_counts_;
};

}  // namespace shardline
