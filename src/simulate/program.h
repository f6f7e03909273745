#pragma once

#include "estimate/footprint.h"
#include "parallel/stage_passes.h"
#include "simulate/script.h"

namespace shardline {

/// What runs between a pair of marks.
struct BlockLabel {
  Phase phase{};
  BlockKind block{};
  std::int32_t chunk = 0;
  std::int32_t micro_batch = 0;
};

/// One iteration of every GPU of a stage.
struct StageProgram {
  Script script;
  std::vector<BlockLabel> labels;
  std::vector<bool> uses_channel;
};

struct Program {
  CallBook book;
  std::vector<StageProgram> stages;
};

/// Block passes of all stages together.
constexpr std::int64_t kMaxBlockPasses = 1 << 19;

/// The step that the estimate prices, instruction by instruction, with the times that it has on `cluster`.
Program make_program(const Cluster& cluster, const Layout& layout, const Footprint& footprint);

}  // namespace shardline
