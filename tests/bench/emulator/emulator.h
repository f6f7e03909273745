#pragma once

// Runs CUDA kernels on the CPU: one block at a time, with one fiber for each thread. A warp runs as far ahead
// of the others as its barriers allow, and a lane as far as its shuffles allow, so a missing barrier shows as
// a wrong result in some order. It says nothing of speed.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/enum.h"

namespace shardline::emulator {

/// The order of the blocks of a grid, the warps of a block and the lanes of a warp.
enum class Order : std::uint8_t { forward, backward, scattered };
constexpr auto names_of(Order /*tag*/) { return name_list("forward", "backward", "scattered"); }

/// The settings and findings of the launches during its life. One exists at a time.
struct Run {
  explicit Run(Order thread_order = Order::forward);
  Run(const Run&) = delete;
  Run(Run&&) = delete;
  Run& operator=(const Run&) = delete;
  Run& operator=(Run&&) = delete;
  ~Run();

  Order order;
  std::optional<int> only_block;  ///< skips the others, so that huge problems can be sampled
  const void* counted = nullptr;  ///< the start of the DeviceRange whose sectors are counted
  std::int64_t sectors = 0;       ///< of 32 bytes, summed over the warps' load requests
  std::int64_t requests = 0;
  int most_blocks = 0;
  std::string violation;  ///< the first thing that a GPU would refuse or leave undefined
};

/// Marks memory that kernels may use.
class DeviceRange {
 public:
  DeviceRange(const void* start, std::size_t bytes);
  DeviceRange(const DeviceRange&) = delete;
  DeviceRange(DeviceRange&&) = delete;
  DeviceRange& operator=(const DeviceRange&) = delete;
  DeviceRange& operator=(DeviceRange&&) = delete;
  ~DeviceRange();

 private:
  const void* start_;
};

// The rest serves cuda.h.

constexpr std::size_t kLanes = 32;

struct Dimension {
  unsigned x = 0;
};
struct Position {
  Dimension thread;
  Dimension block;
  Dimension blocks;
};
inline Position position;  ///< of the thread that is running

constexpr int kPoison = 0xff;  ///< bytes that make a NaN of every type

/// Each block finds the first `shared_bytes` of `dynamic_shared()` poisoned.
void run_grid(int blocks, int threads, std::size_t shared_bytes, const std::function<void()>& kernel);
void* dynamic_shared();

void note_violation(const char* what);

/// A thread's asynchronous work waits in queues, in groups, and is done only when the thread waits for it.
enum class Queue : std::uint8_t { copies, box_stores, products };
void defer(Queue queue, std::function<void()> work);
void commit_group(Queue queue);
void finish_groups(Queue queue, std::size_t but_last);

/// Lets the other threads run until one notes progress. False, with a violation, if none can.
bool wait_for_progress();
void note_progress();

/// `line` tells one barrier from another.
void wait_for_block(int line);

/// Once every lane has brought its operands, `operation` is called on them all.
using Operands = std::array<void*, kLanes>;
using WarpOperation = void (*)(const Operands&);
void wait_for_warp(WarpOperation operation, void* operands);
void meet_warp();

/// Checks and counts an access to global memory, and says whether it may go ahead.
bool admit_access(const void* at, std::size_t bytes);

/// Says whether `at` is aligned, and notes a violation if not.
bool admit_alignment(const void* at, std::size_t bytes);

}  // namespace shardline::emulator
