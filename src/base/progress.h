#pragma once

#include <functional>
#include <stdexcept>

namespace shardline {

/// Gets the share of a long computation that is done. Returning false asks it to stop.
using Progress = std::function<bool(double)>;

/// Thrown by work that was asked to stop, and has no partial answer.
class Stopped : public std::runtime_error {
 public:
  Stopped() : std::runtime_error("the call was stopped") {}
};

/// While it lives, the long loops of this thread ask `progress` whether to go on. They lie too deep to be
/// handed a callback each.
class ProgressScope {
 public:
  explicit ProgressScope(Progress progress);
  /// The work inside is this part of the enclosing scope's.
  ProgressScope(double from, double to);
  ~ProgressScope();
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope(ProgressScope&&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
  ProgressScope& operator=(ProgressScope&&) = delete;

  /// Tells the innermost scope, if there is one, and throws Stopped if that says so.
  static void report(double done);
  /// The same with the last share, from a loop that does not know how far the whole is. Cheap enough for
  /// every thousandth round.
  static void poll();

 private:
  Progress progress_;
  double from_ = 0;
  double to_ = 1;
  double done_ = 0;
  ProgressScope* outer_;
};

}  // namespace shardline
