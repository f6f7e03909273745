#include "simulate/program.h"

#include <algorithm>

#include "base/format.h"
#include "roofline/roofline.h"
#include "schedule/step_time.h"
#include "simulate/block_script.h"

namespace shardline {
namespace {

/// What the stages' programs are made of.
struct Parts {
  const Cluster& cluster;
  const Layout& layout;
  const ModelWeights& weights;
  Program& program;
  CallMaker& maker;
  EnumMap<BlockKind, BlockScript> blocks;
  EnumMap<BlockKind, EnumMap<Phase, std::uint32_t>> passes;  ///< their places among the program's blocks
  std::array<CallId, 2> sends{};                             ///< forward, backward
  std::optional<CallId> boundary_gather;
};

std::uint32_t add_block(Program& program, Script body) {
  body.add({Instruction::Kind::end});
  program.blocks.push_back(std::move(body));
  return static_cast<std::uint32_t>(program.blocks.size() - 1);
}

void count_calls(const Program& program, StageProgram& stage) {
  stage.travelling.resize(program.book.channels.size());
  program.for_each_instruction(stage, [&](const Instruction& step) {
    ++stage.instructions;
    if (step.kind != Instruction::Kind::post) return;
    const Call& call = program.book.calls[step.index];
    std::optional<double>& bytes = stage.travelling[call.channel];
    bytes = bytes.value_or(0) + call.bytes * call.travelling;
  });
}

class StageScripter {
 public:
  StageScripter(const Parts& parts, Count stage)
      : parts_(parts),
        layout_(parts.layout),
        index_(stage),
        stage_(layout_.stages[stage.index()]),
        overlaps_(layout_.plan.dp_overlap),
        // Weights that rest whole are spread as soon as they are updated, unless the next step can hide that.
        gathers_first_(overlaps_ || sharding_of(layout_).weights) {}

  StageProgram write() {
    if (gathers_first_) gathers_left_ = post_all(&BlockScript::step_gathers);
    if (!overlaps_) script().wait(Axis::dp);
    for (const StagePass& pass : stage_passes(layout_.order, index_)) add_pass(pass);
    finish_gradients();
    add_update();
    script().add({Instruction::Kind::end});
    return std::move(program_);
  }

 private:
  using StepCalls = std::vector<CallId> BlockScript::*;

  Script& script() { return program_.script; }

  void run(CallId call) {
    script().post(call);
    script().wait(parts_.program.book.calls[call].axis);
  }

  void run_block(const BlockLabel& label, std::uint32_t block) {
    program_.labels.push_back(label);
    script().add({.kind = Instruction::Kind::block, .index = block});
  }

  /// For all blocks, in forward order. Returns the number of calls.
  std::size_t post_all(StepCalls calls) {
    std::size_t posted = 0;
    for (Count chunk = 0; chunk < layout_.plan.vpp; ++chunk) {
      for (const BlockKind kind : pass_blocks(stage_, {.chunk = chunk})) {
        for (const CallId call : parts_.blocks[kind].*calls) script().post(call);
        posted += (parts_.blocks[kind].*calls).size();
      }
    }
    return posted;
  }

  void add_pass(const StagePass& pass) {
    const std::uint32_t direction = pass.phase == Phase::forward ? 0 : 1;
    if (pass.receives) script().add({.kind = Instruction::Kind::receive, .index = direction});
    if (pass.receives && parts_.boundary_gather) run(*parts_.boundary_gather);
    double seconds = 0;
    for (const BlockKind kind : pass_blocks(stage_, pass)) {
      const BlockScript& block = parts_.blocks[kind];
      if (pass.first && overlaps_ && !block.step_gathers.empty())
        script().wait(Axis::dp, gathers_left_ -= block.step_gathers.size());
      run_block({pass.phase, kind, static_cast<std::int32_t>(pass.chunk.value()),
                 static_cast<std::int32_t>(pass.micro_batch.value())},
                parts_.passes[kind][pass.phase]);
      seconds += block.seconds[pass.phase];
      if (!pass.last || !overlaps_) continue;
      for (const CallId call : block.step_reductions) script().post(call);
    }
    if (pass.sends) add_send(parts_.sends.at(direction), seconds);
  }

  void add_send(CallId send, double pass_seconds) {
    const double handover = layout_.framework.handover_us * 1e-6;
    if (overlaps_sends(layout_)) {
      const double hidden = std::min(parts_.program.book.calls[send].seconds, pass_seconds);
      script().wait(Axis::pp);
      script().post(send);
      script().spend(Instruction::Kind::pause, handover + layout_.framework.overlap_cost * hidden);
    } else {
      script().spend(Instruction::Kind::pause, handover);
      run(send);
    }
  }

  /// What the kernels lose to the once-per-step calls that run beside them: all but the first block's can.
  [[nodiscard]] double overlap_loss(StepCalls calls, std::initializer_list<Phase> phases) const {
    double traffic = 0;
    double round = 0;
    for (const BlockRun& run : stage_.blocks) {
      const BlockScript& block = parts_.blocks[run.kind];
      const Count hidden_blocks = run.count - (&run == &stage_.blocks.front() ? 1 : 0);
      for (const CallId call : block.*calls)
        traffic += hidden_blocks.real() * parts_.program.book.calls[call].seconds;
      for (const Phase phase : phases) round += run.count.real() * block.seconds[phase];
    }
    return layout_.framework.overlap_cost * std::min(traffic, layout_.order.rounds_beside_sync() * round);
  }

  void finish_gradients() {
    if (!overlaps_) post_all(&BlockScript::step_reductions);
    script().wait(Axis::dp);
    script().wait(Axis::pp);
    if (overlaps_) {
      script().spend(Instruction::Kind::pause, overlap_loss(&BlockScript::step_gathers, {Phase::forward}) +
                                                   overlap_loss(&BlockScript::step_reductions,
                                                                {Phase::backward, Phase::weight_gradients}));
    }
    const auto add_sum = [&](std::string_view name, const std::optional<Transfer>& sum) {
      if (sum) run(parts_.maker.add(parts_.maker.call(name, *sum)));
    };
    for (const Part part : all_of_enum<Part>())
      add_sum("tp_gradients", tp_gradient_sum(layout_, stage_, parts_.weights, part));
    add_sum("embedding_gradients", embedding_gradient_sum(layout_, index_));
  }

  /// The gradient norm joins all GPUs before any of them updates.
  void add_update() {
    script().add({Instruction::Kind::barrier});
    Script update;
    update.spend(Instruction::Kind::work, optimizer_time(parts_.cluster, layout_.framework,
                                                         optimizer_op(layout_, stage_, parts_.weights))
                                              .seconds);
    run_block({Phase::optimizer}, add_block(parts_.program, update));
    if (!gathers_first_) post_all(&BlockScript::step_gathers);
    script().wait(Axis::dp);
    script().spend(Instruction::Kind::pause, layout_.framework.step_overhead_ms * 1e-3);
  }

  const Parts& parts_;
  const Layout& layout_;
  Count index_;
  const Stage& stage_;
  bool overlaps_;
  bool gathers_first_;
  std::size_t gathers_left_ = 0;
  StageProgram program_;
};

void check_length(const Layout& layout) {
  Count blocks = layout.plan.pp * layout.plan.vpp;  // an empty chunk still passes tensors on
  for (const Stage& stage : layout.stages) {
    for (const BlockRun run : stage.blocks) blocks += run.count;
  }
  if (2 * blocks.real() * layout.order.micro_batches.real() > kMaxBlockPasses) {
    refuse(
        "{} micro-batches through {} blocks, there and back, are more than the {} passes that can be "
        "simulated: "
        "lower global_batch, or use estimate",
        layout.order.micro_batches, blocks, kMaxBlockPasses);
  }
}

}  // namespace

Program make_program(const Cluster& cluster, const Layout& layout, const Footprint& footprint) {
  check_length(layout);
  Program program;
  const TransferPricer pricer(cluster, layout);
  CallMaker maker(layout, pricer, program.book);
  Parts parts{cluster, layout, footprint.weights, program, maker};
  for (const BlockKind kind : all_of_enum<BlockKind>()) {
    if (footprint.graph[kind].ops.empty()) continue;
    parts.blocks[kind] =
        script_block(cluster, layout, pricer, maker, kind, footprint.graph[kind], footprint.weights[kind]);
    for (const Phase phase : all_of_enum<Phase>())
      parts.passes[kind][phase] = add_block(program, parts.blocks[kind].passes[phase]);
  }
  if (layout.plan.pp > 1) {
    const Boundary boundary = chunk_boundary(layout);
    parts.sends = {maker.add(maker.call("activations", boundary.send, Pattern::next_stage)),
                   maker.add(maker.call("activation_gradients", boundary.send, Pattern::previous_stage))};
    if (boundary.gather) parts.boundary_gather = maker.add(maker.call("tp_join", *boundary.gather));
  }
  for (Count stage = 0; stage < layout.plan.pp; ++stage)
    program.stages.push_back(StageScripter(parts, stage).write());
  for (StageProgram& stage : program.stages) count_calls(program, stage);
  return program;
}

}  // namespace shardline
