#pragma once

#include "graph/blocks.h"
#include "memory/stage_memory.h"
#include "schedule/step_time.h"

namespace shardline {

/// The blocks of a layout that changes in place, with what is read from each. A block is built when it is
/// first needed, and again only when something that it is built or priced from has changed.
class BlockCache {
 public:
  /// Makes the blocks of `stages` those of this layout on this cluster.
  void refresh(const Cluster& cluster, const Layout& layout, const std::vector<Stage>& stages);

  [[nodiscard]] const ModelGraph& graph() const { return graph_; }
  [[nodiscard]] const ModelActivations& activations() const { return activations_; }
  [[nodiscard]] const ModelLoads& loads() const { return loads_; }
  [[nodiscard]] const ModelTimes& times() const { return times_; }

 private:
  /// What a block's graph and time depend on.
  struct Source {
    const Cluster* cluster = nullptr;
    Plan plan;                          ///< from `block_plan`
    EnumMap<Group, GroupShape> groups;  ///< those that a block's own collectives use
    bool overlaps_experts = false;

    bool operator==(const Source&) const = default;
  };

  Source source_;
  bool head_copies_embedding_ = false;
  ModelGraph graph_;
  ModelActivations activations_;
  ModelLoads loads_;
  ModelTimes times_;
};

}  // namespace shardline
