#include "roofline/roofline.h"

#include <algorithm>

#include "base/format.h"

namespace shardline {
namespace {

DType unit_dtype(const Op& op) {
  if (const auto* matmul = std::get_if<MatmulShape>(&op.work)) return matmul->dtype;
  if (const auto* attention = std::get_if<AttentionShape>(&op.work)) return attention->dtype;
  return DType::fp32;
}

OpRow one_call(const Cluster& cluster, const Op& op, std::string name, const KernelTime& time) {
  return {std::move(name), 1, op.flops, op.bytes, machine_balance(cluster, unit_dtype(op)), time};
}

void add_calls(OpRow& total, const OpRow& row, Count times) {
  const double factor = times.real();
  total.calls += times * row.calls;
  total.flops += factor * row.flops;
  total.bytes += times * row.bytes;
  total.time.seconds += factor * row.time.seconds;
  total.time.compute_seconds += factor * row.time.compute_seconds;
  total.time.memory_seconds += factor * row.time.memory_seconds;
  total.time.launch_seconds += factor * row.time.launch_seconds;
}

}  // namespace

KernelTime kernel_time(const Cluster& cluster, const Framework& framework, const Op& op) {
  if (const auto* matmul = std::get_if<MatmulShape>(&op.work))
    return matmul_time(cluster, *matmul, Pace::sustained);
  if (const auto* attention = std::get_if<AttentionShape>(&op.work)) {
    return attention_time(cluster, *attention, op.bytes.real(), Pace::sustained,
                          framework.portable_attention ? cluster.portable_attention_speed : 1);
  }
  if (std::holds_alternative<Streaming>(op.work))
    return streaming_time(cluster, op.flops, op.bytes.real() * framework.streaming_passes);
  return {};
}

KernelTime optimizer_time(const Cluster& cluster, const Framework& framework, const Op& update) {
  return streaming_time(cluster, update.flops, update.bytes.real() * framework.optimizer_passes);
}

BlockOps list_block_ops(const Cluster& cluster, const Framework& framework, const ModelGraph& graph) {
  BlockOps blocks;
  for (const BlockKind kind : all_of_enum<BlockKind>()) {
    std::vector<OpRow>& rows = blocks[kind];
    for (const Op& op : graph[kind].ops) {
      if (!op.is_product() && !std::holds_alternative<Streaming>(op.work)) continue;
      OpRow row = one_call(cluster, op, fmt::format("{}.{}.{}", name_of(kind), op.name, name_of(op.pass)),
                           kernel_time(cluster, framework, op));
      const auto same =
          std::find_if(rows.begin(), rows.end(), [&](const OpRow& r) { return r.name == row.name; });
      if (same == rows.end()) {
        rows.push_back(std::move(row));
      } else {
        add_calls(*same, row, 1);
      }
    }
  }
  return blocks;
}

std::vector<OpRow> stage_ops(const Cluster& cluster, const Layout& layout, const Stage& stage,
                             const BlockOps& blocks, const ModelWeights& weights) {
  std::vector<OpRow> rows;
  for (const BlockRun run : stage.blocks) {
    for (const OpRow& row : blocks[run.kind]) {
      rows.push_back({.name = row.name, .balance = row.balance});
      add_calls(rows.back(), row, run.count * layout.order.micro_batches);
    }
  }
  const Op update = optimizer_op(layout, stage, weights);
  rows.push_back(one_call(cluster, update, "optimizer", optimizer_time(cluster, layout.framework, update)));
  return rows;
}

Bound RooflineTotals::bound() const {
  return static_cast<Bound>(std::max_element(seconds.values.begin(), seconds.values.end()) -
                            seconds.values.begin());
}

RooflineTotals total_roofline(const std::vector<OpRow>& ops) {
  RooflineTotals totals;
  for (const OpRow& row : ops) {
    totals.flops += row.flops;
    totals.bytes += row.bytes.real();
    totals.seconds[row.time.bound()] += row.time.seconds;
  }
  return totals;
}

}  // namespace shardline
