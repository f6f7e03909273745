#include "simulate/timeline.h"

#include <algorithm>

#include "memory/in_flight.h"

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
  const auto set = [&](double time, Count bytes) {
    if (!stage.memory.empty() && stage.memory.back().time == time) stage.memory.pop_back();
    stage.memory.push_back({time, bytes});
  };
  ActivationWalk walk(layout.schedule);
  bool has_gradients = false;
  set(0, memory.during_passes(0, false));
  for (const auto& [label, time] : stage.blocks) {
    const bool updates = label.phase == Phase::optimizer;
    has_gradients = !updates && (has_gradients || label.phase == Phase::backward);
    set(time.start,
        updates ? memory.during_update()
                : memory.during_passes(walk.run(label.phase, activations[label.block]), has_gradients));
    set(time.end, memory.during_passes(walk.live(), has_gradients));
  }
}

}  // namespace

Timeline make_timeline(const Layout& layout, const Footprint& footprint, const Program& program,
                       const Execution& execution) {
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
    add_memory(stage, layout, footprint.stages[index], footprint.activations);
  }
  return timeline;
}

Timeline estimated_timeline(const Cluster& cluster, const Layout& layout) {
  const Footprint footprint = measure_footprint(layout);
  const Program program = make_program(cluster, layout, footprint);
  const Wiring wiring = wire_one_pipeline(program);
  return make_timeline(layout, footprint, program, execute(program, wiring, channel_paces(program, wiring)));
}

}  // namespace shardline
