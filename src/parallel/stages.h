#pragma once

#include <cstdint>
#include <vector>

#include "spec/model.h"
#include "spec/plan.h"

namespace shardline {

/// The distinct pieces of a model. All blocks of one kind have the same graph.
enum class BlockKind : std::uint8_t {
  embedding,
  layer,
  window_layer,
  moe_layer,
  window_moe_layer,
  recomputed_layer,
  recomputed_window_layer,
  recomputed_moe_layer,
  recomputed_window_moe_layer,
  mtp,
  head,
};
constexpr auto names_of(BlockKind /*tag*/) {
  return name_list("embedding", "layer", "window_layer", "moe_layer", "window_moe_layer", "recomputed_layer",
                   "recomputed_window_layer", "recomputed_moe_layer", "recomputed_window_moe_layer", "mtp",
                   "head");
}

struct LayerTraits {
  bool window = false;
  bool experts = false;
  bool recomputed = false;
};

BlockKind layer_kind(LayerTraits traits);
LayerTraits traits_of(BlockKind layer);

/// The embedding and the head, which FSDP holds in its root module.
constexpr bool is_root(BlockKind kind) { return kind == BlockKind::embedding || kind == BlockKind::head; }

struct BlockRun {
  BlockKind kind{};
  Count count;

  bool operator==(const BlockRun&) const = default;
};

/// Consecutive blocks that a micro-batch passes without leaving the GPU. It may be empty.
using Chunk = std::vector<BlockRun>;

/// What one pipeline rank holds.
struct Stage {
  std::vector<Chunk> chunks;
  std::vector<BlockRun> blocks;  ///< the chunks added up by kind
  Count layers;
  bool like_previous =
      false;  ///< the same chunks as the stage before, and neither is at an end of the pipeline
};

/// Deals the layers to `pp * vpp` chunks, and chunk i to stage i mod pp. Refuses a split that loses a layer.
std::vector<Stage> assign_stages(const Model& model, const Plan& plan);

}  // namespace shardline
