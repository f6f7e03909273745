#include "memory/reserve.h"

#include <algorithm>

namespace shardline {

AllocatorLoad allocator_load(const BlockGraph& block) {
  AllocatorLoad load;
  for (const Tensor& tensor : block.tensors)
    load.largest_tensor = std::max(load.largest_tensor, tensor.bytes());
  for (const Op& op : block.ops) {
    const auto* transfer = std::get_if<Transfer>(&op.work);
    if (transfer != nullptr && transfer->group == Group::tp && op.pass == Pass::forward)
      load.tp_buffers += transfer->payload_bytes();
  }
  return load;
}

}  // namespace shardline
