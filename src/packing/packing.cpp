#include "packing/packing.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "packing/skyline.h"

namespace shardline {
namespace {

using packing::Deadline;
using packing::Piece;
using packing::Placement;

void check_buffers(std::span<const Buffer> buffers) {
  for (std::size_t index = 0; index < buffers.size(); ++index) {
    const Buffer& buffer = buffers[index];
    if (buffer.size >= 0 && buffer.alignment >= 1 && buffer.lower <= buffer.upper) continue;
    throw InputError(fmt::format(
        "buffer {} has lower {}, upper {}, size {} and alignment {}; give lower <= upper, size >= 0 and "
        "alignment >= 1",
        index, buffer.lower.value(), buffer.upper.value(), buffer.size.value(), buffer.alignment.value()));
  }
}

}  // namespace

Packing pack(std::span<const Buffer> buffers, const PackingOptions& options) {
  const Deadline deadline(options.seconds);
  check_buffers(buffers);
  const std::vector<Piece> pieces = packing::split_into_pieces(buffers);
  std::int64_t peak = 0;
  for (const Piece& piece : pieces) peak = std::max(peak, std::ranges::max(piece.loads));
  const std::int64_t goal = std::max(peak, options.capacity.value_or(0).value());

  Packing result{std::vector<Count>(buffers.size()), 0, peak};
  for (const Piece& piece : pieces) {
    Placement placement = packing::place_greedily(piece, peak);
    packing::promote_and_repeat(piece, goal, SIZE_MAX, deadline, placement);
    result.arena_bytes = std::max<Count>(result.arena_bytes, placement.height);
    for (std::size_t block = 0; block < piece.blocks.size(); ++block) {
      result.offsets[piece.buffers[block]] = placement.offsets[block];
    }
  }
  result.optimal = result.arena_bytes == peak;
  result.fits = !options.capacity || result.arena_bytes <= *options.capacity;
  return result;
}

}  // namespace shardline
