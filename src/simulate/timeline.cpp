#include "simulate/timeline.h"

#include <algorithm>

namespace shardline {
namespace {

void join_passes(StageTimeline& stage) {
  for (const auto& [label, time] : stage.blocks) {
    PassSpan* const last = stage.passes.empty() ? nullptr : &stage.passes.back();
    if (last != nullptr && last->phase == label.phase && last->chunk == label.chunk &&
        last->micro_batch == label.micro_batch) {
      last->time.end = time.end;
    } else {
      stage.passes.push_back({label.phase, label.chunk, label.micro_batch, time});
    }
  }
}

void add_memory(StageTimeline& stage, const Layout& layout, const StageMemory& memory,
                const ModelActivations& activations) {
  const Count state = memory.weights + memory.optimizer;
  const auto set = [&](double time, Count bytes) {
    if (!stage.memory.empty() && stage.memory.back().time == time) stage.memory.pop_back();
    stage.memory.push_back({time, bytes});
  };
  Count gradients = 0;  // of a single micro-batch, which are not there before backward
  const auto in_passes = [&](Count live) {
    return state + memory.buffers +
           (gradients_replace_activations(layout) ? std::max(live, gradients) : live + memory.gradients);
  };
  Count live = 0;
  set(0, in_passes(0));
  for (const auto& [label, time] : stage.blocks) {
    const ActivationBytes& block = activations[label.block];
    const Count deferred = layout.plan.schedule == Schedule::zero_bubble ? block.for_weight_gradients : 0;
    if (label.phase == Phase::forward) {
      set(time.start, in_passes(live + block.forward_peak));
      live += block.saved;
    } else if (label.phase == Phase::backward) {
      live -= block.saved;
      gradients = memory.gradients;
      set(time.start, in_passes(live + block.backward_peak));
      live += deferred;
    } else if (label.phase == Phase::weight_gradients) {
      live -= deferred;
    } else {
      set(time.start, state + memory.in_update);
      gradients = 0;
    }
    set(time.end, in_passes(live));
  }
}

}  // namespace

Timeline make_timeline(const Layout& layout, const Footprint& footprint, const Program& program,
                       const Execution& execution) {
  ModelActivations activations;
  for (const BlockKind kind : all_of_enum<BlockKind>()) {
    if (!footprint.graph[kind].ops.empty()) activations[kind] = block_activations(footprint.graph[kind]);
  }
  Timeline timeline{execution.seconds, std::vector<StageTimeline>(program.stages.size())};
  for (std::size_t index = 0; index < program.stages.size(); ++index) {
    StageTimeline& stage = timeline.stages[index];
    const Trace& trace = execution.traces[index];
    auto mark = trace.marks.begin();
    for (const BlockLabel& label : program.stages[index].labels) {
      stage.blocks.push_back({label, {mark[0], mark[1]}});
      mark += 2;
    }
    for (const Axis axis : all_of_enum<Axis>()) {
      for (const Trace::CallTime& time : trace.calls[axis]) {
        const Call& call = program.book.calls[time.call];
        stage.calls.push_back({call.name, call.collective, call.axis, call.bytes, {time.start, time.end}});
      }
    }
    join_passes(stage);
    add_memory(stage, layout, footprint.stages[index], activations);
  }
  return timeline;
}

Timeline estimated_timeline(const Cluster& cluster, const Layout& layout) {
  const Footprint footprint = measure_footprint(layout);
  const Program program = make_program(cluster, layout, footprint);
  const std::vector<double> no_paces(program.book.channels.size());
  return make_timeline(layout, footprint, program, execute(program, wire_one_pipeline(program), no_paces));
}

}  // namespace shardline
