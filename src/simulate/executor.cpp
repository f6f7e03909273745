#include "simulate/executor.h"

#include <cmath>
#include <stdexcept>

#include "fabric/flow_network.h"

namespace shardline {
namespace {

/// Events this close, relative to the time, happen together: they differ only by rounding.
constexpr double kTogether = 1 + 1e-13;

/// A time, and what made it late.
struct Instant {
  double time = 0;
  Lateness lateness;

  void wait_for(const Instant& other) {
    if (other.time <= time) return;
    lateness.inherit(other.lateness, other.time - time);
    time = other.time;
  }
};

struct Stream {
  struct Posted {
    CallId call = 0;
    Instant ready;
  };
  std::vector<Posted> calls;
  std::uint32_t done = 0;
  std::uint32_t wires_left = 0;  ///< of the first call that is not done

  [[nodiscard]] std::size_t left() const { return calls.size() - done; }
};

/// A team runs ahead of the simulation's time until it must wait, so kernels need no events.
struct Runner {
  Instant clock;
  const Instruction* next = nullptr;
  const Instruction* end = nullptr;
  std::array<std::uint32_t, 2> received{};  ///< tensors that have come and are not yet used
  Trace* trace = nullptr;
  EnumMap<Axis, Stream> streams;
};

struct WireState {
  CallId call = 0;
  std::uint32_t arrived = 0;
  Instant ready;
};

class Executor {
 public:
  Executor(const Program& program, const Wiring& wiring, std::span<const double> paces)
      : book_(program.book),
        wiring_(wiring),
        paces_(paces),
        network_(wiring.capacities),
        runners_(wiring.teams.size()),
        wires_(wiring.wires.size()),
        wires_of_(wiring.teams.size() * book_.channels.size()) {
    result_.carried.resize(wires_.size());
    result_.traces.resize(wiring.watched.size());
    for (std::size_t i = 0; i < wiring.watched.size(); ++i)
      runners_[wiring.watched[i]].trace = &result_.traces[i];
    for (TeamId team = 0; team < runners_.size(); ++team) {
      const std::vector<Instruction>& steps = program.stages[wiring.teams[team].stage].script.steps();
      runners_[team].next = steps.data();
      runners_[team].end = steps.data() + steps.size();
    }
    for (const Wire& wire : wiring.wires) {
      const WireId id = network_.define(wire.uses);
      for (const TeamId team : wire.teams) wires_of(team, wire.channel).push_back(id);
    }
  }

  Execution run() {
    for (TeamId team = 0; team < runners_.size(); ++team) resume(team);
    while (next_events()) {
    }
    Instant end;
    for (const Runner& runner : runners_) {
      if (runner.next != runner.end) throw std::logic_error("the simulated step deadlocks");
      end.wait_for(runner.clock);
    }
    result_.seconds = end.time;
    result_.lateness = end.lateness;
    result_.bandwidth.extend_to(end.time, {});
    for (LinkId link = 0; link < wiring_.capacities.size(); ++link)
      result_.peak_loads.push_back(network_.peak_load(link));
    return std::move(result_);
  }

 private:
  std::vector<WireId>& wires_of(TeamId team, ChannelId channel) {
    return wires_of_[team * book_.channels.size() + channel];
  }

  bool next_events() {
    for (const auto [id, by] : network_.settle(now_)) meter(wiring_.wires[id], by);
    double time = network_.next_finish();
    if (!starts_.empty()) time = std::min(time, starts_.top().first);
    if (std::isinf(time)) return false;
    result_.bandwidth.extend_to(time, rates_);
    now_ = time;
    while (const std::optional<FlowId> wire = network_.take_finished(now_ * kTogether)) finish(*wire);
    while (!starts_.empty() && starts_.top().first <= now_ * kTogether) {
      const WireId wire = starts_.top().second;
      starts_.pop();
      start(wire);
    }
    return true;
  }

  void meter(const Wire& wire, double rate_change) {
    const Axis axis = axis_of(book_.channels[wire.channel].group);
    const double per_rank = rate_change / wire.largest_flow * wire.copies;
    // What is left when the last flow stops is rounding.
    const auto add = [](double& rate, double change) {
      rate = rate + change < 1e-9 * rate ? 0 : rate + change;
    };
    add(rates_.sent[axis], per_rank * wire.sent);
    add(rates_.over_nics[axis], per_rank * wire.over_nics);
  }

  /// Runs the team until it must wait.
  void resume(TeamId team) {
    Runner& runner = runners_[team];
    while (runner.next != runner.end && take_step(team, runner, *runner.next)) ++runner.next;
  }

  bool take_step(TeamId team, Runner& runner, const Instruction& step) {
    switch (step.kind) {
      case Instruction::Kind::work:
      case Instruction::Kind::cover: {
        const double seconds = step.seconds / wiring_.teams[team].speed;
        runner.clock.time += seconds;
        runner.clock.lateness.slow_gpus += seconds - step.seconds;
        break;
      }
      case Instruction::Kind::pause: runner.clock.time += step.seconds; break;
      case Instruction::Kind::post: {
        Stream& stream = runner.streams[book_.calls[step.index].axis];
        stream.calls.push_back({step.index, runner.clock});
        if (stream.left() == 1) arrive(team, stream);
        break;
      }
      case Instruction::Kind::wait: return runner.streams[step.axis].left() <= step.index;
      case Instruction::Kind::receive:
        if (runner.received.at(step.index) == 0) return false;
        --runner.received.at(step.index);
        break;
      case Instruction::Kind::barrier: return reach_barrier(team);
      case Instruction::Kind::mark:
        if (runner.trace != nullptr) runner.trace->marks.push_back(runner.clock.time);
        break;
    }
    return true;
  }

  bool reach_barrier(TeamId team) {
    barrier_.wait_for(runners_[team].clock);
    if (++at_barrier_ < runners_.size()) return false;
    for (TeamId other = 0; other < runners_.size(); ++other) {
      runners_[other].clock.wait_for(barrier_);
      if (other == team) continue;
      ++runners_[other].next;
      resume(other);
    }
    return true;
  }

  /// Resumes the team if it stands at a step of this kind that can now pass.
  void wake(TeamId team, Instruction::Kind kind, const Instant& cause, const auto& passes) {
    Runner& runner = runners_[team];
    if (runner.next == runner.end || runner.next->kind != kind || !passes(*runner.next)) return;
    runner.clock.wait_for(cause);
    resume(team);
  }

  /// The stream's next call is ready on this team.
  void arrive(TeamId team, Stream& stream) {
    const Stream::Posted& posted = stream.calls[stream.done];
    const Call& call = book_.calls[posted.call];
    const std::vector<WireId>& wires = wires_of(team, call.channel);
    stream.wires_left = static_cast<std::uint32_t>(wires.size());
    for (const WireId id : wires) {
      WireState& wire = wires_[id];
      if (wire.arrived++ == 0) wire = {posted.call, 1, posted.ready};
      wire.ready.wait_for(posted.ready);
      if (wire.arrived < wiring_.wires[id].teams.size()) continue;
      starts_.emplace(wire.ready.time + std::max(0.0, call.seconds - ideal_flow_seconds(call)), id);
    }
  }

  [[nodiscard]] double ideal_flow_seconds(const Call& call) const {
    return call.bytes * call.travelling * paces_[call.channel];
  }

  void start(WireId id) {
    const Call& call = book_.calls[wires_[id].call];
    const Wire& wire = wiring_.wires[id];
    if (wire.uses.empty() || call.bytes == 0) {
      finish(id);
    } else {
      network_.start(id, call.bytes * call.travelling * wire.largest_flow);
    }
  }

  void finish(WireId id) {
    WireState& wire = wires_[id];
    const Call& call = book_.calls[wire.call];
    result_.carried[id].by_ledger += call.bytes;
    result_.carried[id].travelled += call.bytes * call.travelling;
    Instant end{now_, wire.ready.lateness};
    end.lateness.axes[call.axis] += now_ - wire.ready.time - call.seconds;
    wire.arrived = 0;
    for (const TeamId team : wiring_.wires[id].teams) {
      if (--runners_[team].streams[call.axis].wires_left == 0) complete(team, call, end);
    }
  }

  /// All of the team's wires have finished the call.
  void complete(TeamId team, const Call& call, const Instant& end) {
    Runner& runner = runners_[team];
    Stream& stream = runner.streams[call.axis];
    const Stream::Posted& posted = stream.calls[stream.done++];
    if (runner.trace != nullptr) runner.trace->calls.push_back({posted.call, posted.ready.time, end.time});
    if (stream.left() > 0) {
      stream.calls[stream.done].ready.wait_for(end);
      arrive(team, stream);
    } else {
      stream.calls.clear();
      stream.done = 0;
    }
    wake(team, Instruction::Kind::wait, end,
         [&](const Instruction& step) { return step.axis == call.axis && stream.left() <= step.index; });

    const Pattern pattern = book_.channels[call.channel].pattern;
    if (pattern != Pattern::next_stage && pattern != Pattern::previous_stage) return;
    const std::uint32_t direction = pattern == Pattern::next_stage ? 0 : 1;
    const TeamId receiver = wiring_.teams[team].neighbours.at(direction);
    ++runners_[receiver].received.at(direction);
    wake(receiver, Instruction::Kind::receive, end,
         [&](const Instruction& step) { return step.index == direction; });
  }

  using Start = std::pair<double, WireId>;

  const CallBook& book_;
  const Wiring& wiring_;
  std::span<const double> paces_;
  FlowNetwork network_;
  std::vector<Runner> runners_;
  std::vector<WireState> wires_;
  std::vector<std::vector<WireId>> wires_of_;
  std::priority_queue<Start, std::vector<Start>, std::greater<>> starts_;
  double now_ = 0;
  AxisTraffic rates_;
  Instant barrier_;
  std::size_t at_barrier_ = 0;
  Execution result_;
};

}  // namespace

Execution execute(const Program& program, const Wiring& wiring, std::span<const double> paces) {
  return Executor(program, wiring, paces).run();
}

}  // namespace shardline
