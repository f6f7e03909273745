#pragma once

#include "graph/graph.h"

namespace shardline {

/// A graph for each kind of block that the layout uses; the others are empty.
using ModelGraph = EnumMap<BlockKind, BlockGraph>;

ModelGraph build_graph(const Layout& layout);
BlockGraph build_block(const Layout& layout, BlockKind kind);

/// The last stage holds its own copy of the embedding table, whose gradient it sums with the first stage's.
bool last_stage_copies_embedding(const Layout& layout);

}  // namespace shardline
