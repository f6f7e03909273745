#include "base/format.h"
#include "base/units.h"
#include "support/program.h"
#include "support/scenarios.h"

namespace shardline {

TEST_CASE("the IEEE 802.1 AICN worked example") {
  const Estimate result = estimate(parse_scenario(file_content(SHARDLINE_ROOT "/examples/gpt3-175b.json")));
  const StageEstimate& inner = result.stages[3];
  CHECK(sent(inner, {Axis::tp}) == 378 * kGiB);
  CHECK(total(inner, &TrafficRow::calls, {Axis::tp}) == 48 * 96);
  CHECK(sent(inner, {Axis::pp}) == 9 * kGiB);
  CHECK(sent(inner, {Axis::dp, {}, {Part::mlp}}) == 12 * (540 * kMiB));
  CHECK(sent(inner, {Axis::dp, {}, {Part::attention}}) == 12 * (270 * kMiB));
  // TP fills a node, so all else crosses the NICs.
  CHECK(result.cluster_traffic[Axis::tp].nic == 0);
  CHECK(result.cluster_traffic[Axis::pp].nvlink() == 0);
  CHECK(result.cluster_traffic[Axis::dp].nvlink() == 0);
}

TEST_CASE("dense ledgers equal the closed formulas") {
  Dice dice(4);
  for (int round = 0; round < 100; ++round) {
    const std::int64_t tp = dice.pick({2, 4, 8});
    const std::int64_t dp = dice.pick({2, 4});
    const std::int64_t vpp = dice.between(1, 3);
    const std::int64_t layers = vpp * dice.between(1, 3);  // per stage
    const std::int64_t count = 3LL * dice.between(1, 4);
    const std::int64_t hidden = 512LL * dice.between(1, 5);
    const bool sp = dice.coin();
    const bool full = dice.coin();
    const bool zero = dice.coin();
    const Estimate result = run_estimate(
        fmt::format(R"({{"layers": {}, "hidden": {}, "heads": 8, "vocab": 1000, "tied": true}})", 3 * layers,
                    hidden),
        fmt::format(
            R"("seq": 256, "micro_batch": 2, "global_batch": {}, "tp": {}, "pp": 3, "dp": {}, "vpp": {}, "sp": {},
                       "recompute": "{}", "zero": {})",
            2 * count * dp, tp, dp, vpp, sp, full ? "full" : "none", zero ? 1 : 0));
    const std::int64_t tensor = 512 * hidden * 2;
    const std::int64_t ring_pass = count * tensor / tp * (tp - 1);
    const std::int64_t table = (1000 + 128 * tp - 1) / (128 * tp) * 128 * hidden;
    const std::vector<Part> matrices{Part::attention, Part::mlp};
    const StageEstimate& inner = result.stages[1];
    CHECK(sent(inner, {Axis::tp, {}, matrices}) == ((sp ? 10 : 8) + (full ? 4 : 0)) * layers * ring_pass);
    CHECK(sent(inner, {Axis::pp}) == 2 * vpp * count * tensor / (sp ? tp : 1));
    CHECK(sent(inner, {Axis::dp, {}, matrices}) ==
          layers * 12 * hidden * hidden / tp / dp * (dp - 1) * (zero ? 4 + 2 : 4 + 4));
    CHECK(payload(inner, {Axis::tp, {}, {Part::norms}}) == (sp ? layers * 2 * hidden * 4 : 0));
    CHECK(sent(result.stages[0], {Axis::tp, {}, {Part::embedding}}) == 2 * ring_pass);
    CHECK(sent(result.stages[2], {Axis::tp, {}, {Part::head}}) == (sp ? 3 : 2) * ring_pass);
    CHECK(payload(result.stages[2], {Axis::tp, {}, {Part::scalars}}) == count * 3 * 512 * 4);
    CHECK(sent(result.stages[0], {Axis::pp, Collective::all_reduce}) == table * 4);
    CHECK(sent(result.stages[2], {Axis::pp, Collective::all_reduce}) == table * 4);
  }
}

TEST_CASE("expert traffic follows the expert grid") {
  const std::string plan = R"("seq": 4096, "global_batch": 16, "tp": 2, "sp": true, "dp": 16, "zero": 1, )";
  const std::int64_t routed = 2048LL * 2 * 4096 * 2;
  const std::int64_t expert = 3LL * 4096 * 14336;
  const StageEstimate whole = run_estimate(R"("mixtral-8x7b")", plan + R"("ep": 8, "etp": 1)").stages[0];
  CHECK(sent(whole, {Axis::ep, Collective::all_to_all, {Part::experts}}) == 32 * (4 * routed) / 8 * 7);
  CHECK(sent(whole, {Axis::dp, Collective::reduce_scatter, {Part::experts}}) == 32 * expert * 4 / 4 * 3);
  CHECK(sent(whole, {Axis::tp, {}, {Part::experts}}) == 0);

  const StageEstimate halved = run_estimate(R"("mixtral-8x7b")", plan + R"("ep": 8)").stages[0];
  CHECK(payload(halved, {Axis::tp, {}, {Part::experts}}) == 32 * (4 * (2 * routed)));
  CHECK(payload(halved, {Axis::dp, Collective::reduce_scatter, {Part::experts}}) == 32 * expert / 2 * 4);
}

TEST_CASE("a shard that does not divide is rounded up") {
  CHECK(sent_bytes(Collective::all_gather, 3, 10, format_of(DType::bf16)) == 2 * 4 * 2);
  CHECK(sent_bytes(Collective::all_reduce, 3, 10, format_of(DType::fp32)) == 2 * 2 * 4 * 4);
  CHECK(sent_bytes(Collective::send_recv, 2, 11, format_of(DType::bf16)) == 22);
}

TEST_CASE("what a stage sends to another comes back in equal bytes") {
  Dice dice(5);
  for (int round = 0; round < 60; ++round) {
    const Estimate result = estimate(random_scenario(dice));
    const std::size_t stages = result.stages.size();
    std::vector<Count> flow(stages * stages);
    for (std::size_t from = 0; from < stages; ++from) {
      for (const TrafficRow& row : result.stages[from].traffic) {
        if (row.axis() == Axis::pp) flow[from * stages + row.peer_stage.index()] += row.sent_bytes;
      }
    }
    for (std::size_t from = 0; from < stages; ++from) {
      for (std::size_t to = 0; to < from; ++to) CHECK(flow[from * stages + to] == flow[to * stages + from]);
    }
    CHECK((result.cluster_traffic[Axis::pp].sent > 0) == (stages > 1));
  }
}

TEST_CASE("what a collective's ranks put in is what they take out") {
  Dice dice(6);
  for (int round = 0; round < 200; ++round) {
    const Scenario s = random_scenario(dice);
    const Layout layout = make_layout(s.model, s.framework, s.plan);
    for (const BlockGraph& block : build_graph(layout)) {
      for (const Op& op : block.ops) {
        const auto* transfer = std::get_if<Transfer>(&op.work);
        if (transfer == nullptr || op.inputs.size() != 1 || op.outputs.size() != 1 || op.name == "cp_swap")
          continue;
        const Count ranks = layout.size(transfer->group);
        CHECK(block.tensors[op.inputs[0]].elements *
                  (transfer->collective == Collective::all_gather ? ranks : 1) ==
              transfer->elements);
        CHECK(block.tensors[op.outputs[0]].elements *
                  (transfer->collective == Collective::reduce_scatter ? ranks : 1) ==
              transfer->elements);
      }
    }
  }
}

TEST_CASE("payloads do not depend on the hardware") {
  Dice dice(7);
  for (int round = 0; round < 30; ++round) {
    Scenario s = random_scenario(dice);
    const Estimate first = estimate(s);
    s.cluster.nvlink_domain = 2;
    s.cluster.bf16_tflops = s.cluster.fp8_tflops = 0;
    s.cluster.node_gbit_per_s = 10;
    s.cluster.memory_gb_per_s = 100;
    const Estimate second = estimate(s);
    CHECK(second.step.seconds > first.step.seconds);
    for (std::size_t i = 0; i < first.stages.size(); ++i) {
      for (const Axis axis : all_of_enum<Axis>()) {
        CHECK(payload(first.stages[i], {axis}) == payload(second.stages[i], {axis}));
        CHECK(sent(first.stages[i], {axis}) == sent(second.stages[i], {axis}));
      }
    }
  }
}

TEST_CASE("cluster totals stay exact past 64 bits") {
  const Estimate result =
      run_estimate(R"({"layers": 512, "hidden": 40960, "heads": 320, "vocab": 256000})",
                   R"("seq": 8192, "global_batch": 1048576, "tp": 8, "pp": 4, "dp": 32768)");
  const WideCount per_layer = WideCount{8} * 32 * 8192 * 40960 * 2 / 8 * 7;
  CHECK(result.census.parameters > 10'000'000'000'000);
  CHECK(sent(result.stages[1], {Axis::tp}).wide() == 128 * per_layer);
  CHECK(result.cluster_traffic[Axis::tp].sent > 128 * per_layer * 1048576);
  CHECK(result.cluster_traffic[Axis::tp].sent > WideCount{1} << 64);
}

}  // namespace shardline
