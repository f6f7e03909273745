#include "support/scenarios.h"

namespace shardline {
namespace {

Layout layout_of(int layers, const std::string& plan, const std::string& more_model = "") {
  const Scenario s = make_scenario(
      R"({"hidden": 512, "heads": 8, "vocab": 1000, "layers": )" + std::to_string(layers) + more_model + "}",
      R"("seq": 128, "global_batch": 96, )" + plan);
  return make_layout(s.model, s.framework, s.plan);
}

std::vector<Count> stage_layers(const Layout& layout) {
  std::vector<Count> layers;
  for (const Stage& stage : layout.stages) layers.push_back(stage.layers);
  return layers;
}

std::vector<Count> members(const GroupShape& shape) {
  std::vector<Count> ranks;
  for (Count i = 0; i < shape.size(); ++i) ranks.push_back(shape.member(i));
  return ranks;
}

constexpr const char* kExperts = R"(, "moe": {"experts": 8, "top_k": 2, "expert_ffn": 64})";

}  // namespace

TEST_CASE("no layer is lost in an uneven pipeline") {
  check_refused([] { layout_of(30, R"("pp": 4)"); },
                {"30 layers do not divide over pp=4: use split=balanced"});
  check_refused([] { layout_of(61, R"("pp": 16)"); }, {"61 layers"});
  check_refused([] { layout_of(80, R"("pp": 16, "vpp": 2)"); }, {"80 layers", "vpp=2"});
  check_refused([] { layout_of(30, R"("pp": 4, "split": [7, 7, 7, 7])"); }, {"28 layers", "has 30"});
  check_refused([] { layout_of(30, R"("pp": 4, "split": [15, 15])"); }, {"2 entries", "needs 4"});
  CHECK(stage_layers(layout_of(30, R"("pp": 4, "split": "balanced")")) == std::vector<Count>{7, 8, 8, 7});
  CHECK(stage_layers(layout_of(6, R"("pp": 4, "vpp": 2, "split": "embedding_as_layer")")) ==
        std::vector<Count>{1, 2, 2, 1});
  CHECK(stage_layers(layout_of(10, R"("pp": 2, "vpp": 2, "split": [1, 2, 3, 4])")) ==
        std::vector<Count>{4, 6});
}

TEST_CASE("a plan that does not divide is refused with a fix") {
  check_refused([] { layout_of(4, R"("tp": 3)"); }, {"heads=8", "tp=3", "use tp=4"});
  check_refused([] { layout_of(4, R"("dp": 5)"); }, {"global_batch=96", "use global_batch=100"});
  check_refused([] { layout_of(4, R"("tp": 8, "gpus": 100)"); }, {"gpus=100", "use gpus=104"});
  check_refused([] { layout_of(4, R"("dp": 2, "gpus": 4)"); }, {"gpus=4", "dp=2"});
  check_refused([] { layout_of(4, R"("cp": 3)"); }, {"seq=128", "cp=3"});
  check_refused([] { layout_of(4, R"("dp": 2, "ep": 2)"); }, {"ep", "no moe"});
  check_refused([] { layout_of(4, R"("dp": 4, "shard": 2)"); }, {"shard=2", "zero=0"});
  check_refused([] { layout_of(4, R"("vpp": 2)"); }, {"use vpp=1"});
  check_refused([] { layout_of(4, R"("tp": 2, "dp": 4, "ep": 8)", kExperts); },
                {"x ep=8", "use etp=1", "gpus=8"});
  check_refused([] { layout_of(4, R"("dp": 2, "ep": 2, "imbalance": 3)", kExperts); },
                {"imbalance", "2 times"});
}

TEST_CASE("groups follow Megatron's two grids") {
  // rank = tp + 2 (cp + 2 (dp + 4 pp)) for dense weights, and ep + 8 (edp + 2 pp) for experts
  const Layout layout = layout_of(4, R"("tp": 2, "cp": 2, "dp": 4, "pp": 2, "ep": 8, "etp": 1)", kExperts);
  CHECK(members(layout.grid[Group::cp]) == std::vector<Count>{0, 2});
  CHECK(members(layout.grid[Group::dp_replica]) == std::vector<Count>{0, 2, 4, 6, 8, 10, 12, 14});
  CHECK(members(layout.grid[Group::pp]) == std::vector<Count>{0, 16});
  CHECK(members(layout.grid[Group::ep]) == std::vector<Count>{0, 1, 2, 3, 4, 5, 6, 7});
  CHECK(members(layout.grid[Group::expert_replica]) == std::vector<Count>{0, 8});

  const Layout mapped =
      layout_of(4, R"("cp": 2, "dp": 4, "pp": 2, "zero": 3, "shard": 4, "rank_order": "tp-cp-ep-pp-dp")");
  CHECK(members(mapped.grid[Group::dp_shard]) == std::vector<Count>{0, 1, 4, 5});
  CHECK(members(mapped.grid[Group::dp_replica]) == std::vector<Count>{0, 8});
}

}  // namespace shardline
