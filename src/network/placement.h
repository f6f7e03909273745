#pragma once

#include "parallel/groups.h"
#include "spec/cluster.h"

namespace shardline {

/// How a group lies on the fabric.
struct Placement {
  Count ranks = 1;
  Count per_domain = 1;       ///< members that share an NVLink domain
  Count per_leaf = 1;         ///< members that reach each other without a spine
  Count fewest = per_domain;  ///< members in the least filled domain, whose NICs all its rings must pass
};

/// For the worst placed of the groups of this shape, in a job of `gpus` consecutive GPUs.
Placement place_group(const Cluster& cluster, const GroupShape& shape, Count gpus);

/// For the two ends of a pipeline's slowest link.
Placement place_pipeline_link(const Cluster& cluster, const GroupShape& pipeline, Count gpus);

/// For `ranks` spread evenly over `nodes` neighbouring nodes. Refuses what the nodes cannot hold.
Placement place_on_nodes(const Cluster& cluster, Count ranks, Count nodes);

}  // namespace shardline
