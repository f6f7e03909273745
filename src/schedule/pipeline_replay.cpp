#include <algorithm>
#include <optional>
#include <stdexcept>
#include <vector>

#include "schedule/pipeline.h"

namespace shardline {
namespace {

class Replay {
 public:
  Replay(const PipelineOrder& order, std::span<const PassSeconds> passes)
      : order_(order),
        passes_(passes),
        stages_(order.stages.index()),
        finished_((2 * order.stages * order.passes()).index()) {}

  double run() {
    for (bool moved = true; moved;) {
      moved = false;
      for (Count stage = 0; stage < order_.stages; ++stage) {
        while (run_next(stage)) moved = true;
      }
    }
    double end = 0;
    for (const Progress& stage : stages_) {
      if (stage.backwards < order_.passes()) throw std::logic_error("the pipeline order deadlocks");
      end = std::max(end, stage.clock);
    }
    return end;
  }

 private:
  struct Progress {
    Count forwards;
    Count backwards;
    Count weight_passes;
    double clock = 0;
  };

  /// A micro-batch makes `2 * stages * chunks` hops, each after the one before: down, then back up.
  std::optional<double>& finished(Count micro_batch, Count hop) {
    return finished_[(micro_batch * 2 * order_.stages * order_.chunks + hop).index()];
  }

  [[nodiscard]] const PassSeconds& seconds(Count stage, Count chunk) const {
    return passes_[(stage * order_.chunks + chunk).index()];
  }

  bool run_next(Count stage) {
    Progress& at = stages_[stage.index()];
    if (at.backwards == order_.passes()) return false;
    const bool forward = at.forwards < order_.passes() && at.forwards - at.backwards <= order_.warmup(stage);
    Count& pass = forward ? at.forwards : at.backwards;
    const Count chunk = forward ? order_.forward_chunk(pass) : order_.backward_chunk(pass);
    const Count depth = chunk * order_.stages + stage;
    const Count hop = forward ? depth : 2 * order_.stages * order_.chunks - 1 - depth;
    const std::optional<double> ready = hop == 0 ? 0 : finished(order_.micro_batch(pass), hop - 1);
    if (!ready) return false;

    at.clock = std::max(at.clock, *ready) +
               (forward ? seconds(stage, chunk).forward : seconds(stage, chunk).backward);
    finished(order_.micro_batch(pass), hop) = at.clock;
    ++pass;
    const Count due = at.backwards == order_.passes() ? at.backwards : at.backwards - order_.deferred(stage);
    for (; at.weight_passes < due; ++at.weight_passes) {
      at.clock += seconds(stage, order_.backward_chunk(at.weight_passes)).weight_gradients;
    }
    return true;
  }

  const PipelineOrder& order_;
  std::span<const PassSeconds> passes_;
  std::vector<Progress> stages_;
  std::vector<std::optional<double>> finished_;
};

}  // namespace

double replayed_pipeline_seconds(const PipelineOrder& order, std::span<const PassSeconds> passes) {
  return Replay(order, passes).run();
}

}  // namespace shardline
