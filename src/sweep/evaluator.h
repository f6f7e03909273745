#pragma once

#include <map>
#include <memory>

#include "estimate/footprint.h"
#include "schedule/step_time.h"
#include "sweep/space.h"

namespace shardline {

/// Why plans fell out, and the ones that came nearest.
struct SweepTally {
  Count evaluated;  ///< priced in full, memory and time
  Count accepted;
  Count too_big;
  Count too_slow;  ///< for the deadline
  Count bounded;   ///< a bound showed that they cannot be among the best
  std::optional<Candidate> smallest_miss;
  std::optional<Candidate> fastest_miss;

  [[nodiscard]] Count plans() const { return accepted + too_big + too_slow + bounded; }
  [[nodiscard]] const std::optional<Candidate>& nearest_miss() const {
    return fastest_miss ? fastest_miss : smallest_miss;
  }
  void add(const SweepTally& other);
};

struct SettingResult {
  std::vector<Candidate> candidates;
  SweepTally tally;
};

/// Prices all plans of one layer setting with the code that `estimate` runs, computing each part only when a
/// knob that it depends on changes. One per thread.
class Evaluator {
 public:
  /// With `keep_all`, every accepted plan is returned, and otherwise only the best.
  Evaluator(const SweepQuestion& question, bool keep_all);

  /// Plans that cannot score `threshold` or better may be skipped. None takes less than `floor_seconds`.
  SettingResult evaluate(const LayerSetting& setting, Score threshold, double floor_seconds);

 private:
  /// All that the blocks' graphs and times take from the inner knobs.
  struct BlockKey {
    Recompute recompute{};
    bool overlaps_experts = false;
    std::array<Count, 4> strides;

    bool operator==(const BlockKey&) const = default;
  };

  struct Sharded {
    ShardingChoice choice;
    RankGrid grid;
    std::unique_ptr<ModelWeights> weights;  ///< made when first needed
  };

  void evaluate_depth(Count pp, Recompute recompute);
  std::vector<PipelineChoice>& pipelines_at(Count pp, Recompute recompute);
  void list_shardings();
  [[nodiscard]] bool is_usable(const PipelineChoice& pipeline) const;
  void refresh_blocks(const std::vector<PipelineChoice>& pipelines);
  [[nodiscard]] bool cannot_win(double least_seconds) const;
  [[nodiscard]] double least_seconds(const std::vector<Stage>& stages) const;
  void evaluate_pipeline();
  void evaluate_plan(Sharded& sharded);
  void judge(Candidate candidate);
  [[nodiscard]] Score timed_score(double seconds) const;
  [[nodiscard]] double nic_bytes() const;

  const SweepQuestion& question_;
  bool keep_all_;
  bool prunes_;
  Layout layout_;
  std::map<std::tuple<Count, bool>, std::vector<PipelineChoice>>
      pipelines_;  // of the current case, by pp and any recompute

  using CountKey = std::array<std::int32_t, 6>;
  std::map<CountKey, Count> counts_;  // of the current case's plans, by what decides their number

  LayerSetting setting_{~std::size_t{0}, {}};
  const Cluster* cluster_ = nullptr;
  Score threshold_;
  Ranking ranking_;
  SettingResult result_;

  std::optional<BlockKey> block_key_;
  bool head_copies_embedding_ = false;
  double floor_seconds_ = 0;       // of the step, in any plan of this setting that comes later
  double mean_stage_seconds_ = 0;  // with the current blocks; 0 if it depends on the split
  ModelGraph graph_;
  ModelActivations activations_;
  ModelLoads loads_;
  ModelTimes times_;
  std::vector<Sharded> shardings_;
  std::vector<std::pair<Count, Count>>
      stage_activations_;  // the stages that can be the fullest, with their bytes
  const ModelWeights* weights_ = nullptr;
};

}  // namespace shardline
