#include "bench/emulator/emulator.h"

#include <algorithm>
#include <bit>
#include <boost/context/fiber.hpp>
#include <boost/context/protected_fixedsize_stack.hpp>
#include <cstring>
#include <deque>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

namespace shardline::emulator {
namespace {

namespace context = boost::context;

constexpr int kMostThreads = 1024;
constexpr std::size_t kStackBytes = std::size_t{256} * 1024;
constexpr std::uintptr_t kSectorBytes = 32;
constexpr std::size_t kMostSharedBytes = std::size_t{227} * 1024;

enum class State : std::uint8_t { ready, waits_for_warp, waits_for_block, waits_for_progress, done };

using Group = std::vector<std::function<void()>>;

struct Deferred {
  std::deque<Group> committed;
  Group open;
};

struct Thread {
  context::fiber fiber;
  State state = State::done;
  int barrier = 0;
  WarpOperation operation = nullptr;
  void* operands = nullptr;
  std::array<Deferred, 3> queues;
};

struct Range {
  std::uintptr_t start;
  std::size_t bytes;
};

struct Machine {
  Run* run = nullptr;
  const std::function<void()>* kernel = nullptr;
  std::array<Thread, kMostThreads> threads;
  context::fiber scheduler;
  std::vector<Range> ranges;
  /// The lanes' nth counted loads since the warp last met make one request, of these sectors.
  std::vector<std::vector<std::uintptr_t>> requests;
  std::size_t loads_of_lane = 0;
  bool progressed = false;
  bool deadlocked = false;
};

/// Never destroyed: that would unwind the fibers' stacks, which ASan cannot follow.
Machine& machine() {
  static auto* const instance = new Machine;
  return *instance;
}

Run& current_run() {
  Run* const run = machine().run;
  if (run == nullptr) throw std::logic_error("a kernel is launched outside a run of the emulator");
  return *run;
}

std::uintptr_t address_of(const void* at) { return std::bit_cast<std::uintptr_t>(at); }

/// The `i`th of `count` to run.
std::size_t in_order(std::size_t i, std::size_t count) {
  switch (machine().run->order) {
    case Order::forward: return i;
    case Order::backward: return count - 1 - i;
    case Order::scattered: break;
  }
  constexpr std::size_t kPrime = 2'147'483'659;  // beyond every count, so this is a permutation
  return (i * kPrime + count / 2) % count;
}

Thread& running() { return machine().threads[position.thread.x]; }

Deferred& queue_of(Queue queue) { return running().queues[static_cast<std::size_t>(queue)]; }

void suspend(State state) {
  running().state = state;
  machine().scheduler = std::move(machine().scheduler).resume();
}

/// A fiber serves the same thread of every block, since making one costs far more than running one.
context::fiber serve(context::fiber&& scheduler) {
  machine().scheduler = std::move(scheduler);
  while (true) {
    (*machine().kernel)();
    for (Deferred& queue : running().queues) {  // what a thread has not waited for is lost
      queue.committed.clear();
      queue.open.clear();
    }
    suspend(State::done);
  }
}

void resume(std::size_t index) {
  position.thread.x = static_cast<unsigned>(index);
  machine().loads_of_lane = 0;
  context::fiber& fiber = running().fiber;
  if (!fiber) fiber = {std::allocator_arg, context::protected_fixedsize_stack(kStackBytes), serve};
  fiber = std::move(fiber).resume();
}

void count_requests() {
  for (const auto& sectors : machine().requests) machine().run->sectors += std::ssize(sectors);
  machine().run->requests += std::ssize(machine().requests);
  machine().requests.clear();
}

/// Lets those in `state` go on, and returns how many they were.
std::size_t release(std::span<Thread> threads, State state) {
  std::size_t count = 0;
  for (Thread& thread : threads) {
    if (thread.state != state) continue;
    thread.state = State::ready;
    ++count;
  }
  return count;
}

/// Until each lane is done or waits for another warp.
void run_warp(std::size_t first, std::size_t size) {
  const std::span lanes = std::span(machine().threads).subspan(first, size);
  while (true) {
    for (std::size_t i = 0; i < size; ++i) {
      const std::size_t lane = in_order(i, size);
      if (lanes[lane].state == State::ready) resume(first + lane);
    }
    count_requests();
    if (std::ranges::count(lanes, State::waits_for_progress, &Thread::state) > 0) return;
    const std::size_t waiting = release(lanes, State::waits_for_warp);
    if (waiting == 0) return;
    const auto differs = [&](const Thread& lane) { return lane.operation != lanes[0].operation; };
    if (waiting != kLanes || std::ranges::any_of(lanes, differs)) {
      note_violation("only part of a warp reached a warp operation");
      continue;
    }
    Operands operands;
    std::ranges::transform(lanes, operands.begin(), &Thread::operands);
    lanes[0].operation(operands);
  }
}

void run_block(std::size_t size) {
  const std::span threads = std::span(machine().threads).first(size);
  const std::size_t warps = (size + kLanes - 1) / kLanes;
  release(threads, State::done);
  machine().deadlocked = false;
  while (true) {
    machine().progressed = false;
    for (std::size_t i = 0; i < warps; ++i) {
      const std::size_t first = in_order(i, warps) * kLanes;
      run_warp(first, std::min(kLanes, size - first));
    }
    if (release(threads, State::waits_for_progress) > 0) {
      if (!machine().progressed) machine().deadlocked = true;
      continue;
    }
    const std::size_t waiting = release(threads, State::waits_for_block);
    if (waiting == 0) return;
    const auto differs = [&](const Thread& thread) { return thread.barrier != threads[0].barrier; };
    if (waiting != size || std::ranges::any_of(threads, differs)) {
      note_violation("only part of a block reached a barrier");
    }
  }
}

void count_sector(std::uintptr_t sector) {
  auto& requests = machine().requests;
  if (machine().loads_of_lane == requests.size()) requests.emplace_back();
  auto& sectors = requests[machine().loads_of_lane++];
  if (std::ranges::find(sectors, sector) == sectors.end()) sectors.push_back(sector);
}

}  // namespace

Run::Run(Order thread_order) : order(thread_order) { machine().run = this; }
Run::~Run() { machine().run = nullptr; }

DeviceRange::DeviceRange(const void* start, std::size_t bytes) : start_(start) {
  machine().ranges.push_back({address_of(start), bytes});
}

DeviceRange::~DeviceRange() {
  machine().ranges.erase(std::ranges::find(machine().ranges, address_of(start_), &Range::start));
}

void run_grid(int blocks, int threads, std::size_t shared_bytes, const std::function<void()>& kernel) {
  if (blocks < 1 || threads < 1 || threads > kMostThreads || shared_bytes > kMostSharedBytes) {
    note_violation("a launch has a size that CUDA refuses");
    return;
  }
  Run& run = current_run();
  run.most_blocks = std::max(run.most_blocks, blocks);
  machine().kernel = &kernel;
  position.blocks.x = static_cast<unsigned>(blocks);
  for (std::size_t i = 0; i < position.blocks.x; ++i) {
    position.block.x = static_cast<unsigned>(in_order(i, position.blocks.x));
    if (run.only_block && std::cmp_not_equal(position.block.x, *run.only_block)) continue;
    std::memset(dynamic_shared(), kPoison, shared_bytes);
    run_block(static_cast<std::size_t>(threads));
  }
  machine().kernel = nullptr;
}

void* dynamic_shared() {
  alignas(1024) static std::array<std::byte, kMostSharedBytes> bytes;
  return bytes.data();
}

void note_violation(const char* what) {
  if (current_run().violation.empty()) current_run().violation = what;
}

void defer(Queue queue, std::function<void()> work) { queue_of(queue).open.push_back(std::move(work)); }

void commit_group(Queue queue) {
  queue_of(queue).committed.push_back(std::exchange(queue_of(queue).open, {}));
}

void finish_groups(Queue queue, std::size_t but_last) {
  for (std::deque<Group>& groups = queue_of(queue).committed; groups.size() > but_last; groups.pop_front()) {
    for (const auto& work : groups.front()) work();
  }
}

bool wait_for_progress() {
  if (!machine().deadlocked) suspend(State::waits_for_progress);
  if (machine().deadlocked) note_violation("threads wait for each other for ever");
  return !machine().deadlocked;
}

void note_progress() { machine().progressed = true; }

void wait_for_block(int line) {
  running().barrier = line;
  suspend(State::waits_for_block);
}

void wait_for_warp(WarpOperation operation, void* operands) {
  running().operation = operation;
  running().operands = operands;
  suspend(State::waits_for_warp);
}

void meet_warp() {
  wait_for_warp([](const Operands& /*none*/) {}, nullptr);
}

bool admit_alignment(const void* at, std::size_t bytes) {
  const bool aligned = (address_of(at) & (bytes - 1)) == 0;
  if (!aligned) note_violation("an access is misaligned");
  return aligned;
}

bool admit_access(const void* at, std::size_t bytes) {
  const std::uintptr_t address = address_of(at);
  for (const Range& range : machine().ranges) {
    if (address < range.start || address + bytes > range.start + range.bytes) continue;
    if (range.start == address_of(machine().run->counted)) count_sector(address / kSectorBytes);
    return admit_alignment(at, bytes);
  }
  note_violation("an access lies outside every array");
  return false;
}

}  // namespace shardline::emulator
