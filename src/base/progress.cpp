#include "base/progress.h"

#include <algorithm>
#include <utility>

namespace shardline {
namespace {

thread_local ProgressScope* innermost_scope = nullptr;

}  // namespace

ProgressScope::ProgressScope(Progress progress)
    : progress_(std::move(progress)), outer_(std::exchange(innermost_scope, this)) {}

ProgressScope::ProgressScope(double from, double to)
    : from_(from), to_(to), outer_(std::exchange(innermost_scope, this)) {}

ProgressScope::~ProgressScope() { innermost_scope = outer_; }

void ProgressScope::report(double done) {
  if (innermost_scope != nullptr) innermost_scope->done_ = std::clamp(done, 0.0, 1.0);
  poll();
}

void ProgressScope::poll() {
  double done = innermost_scope == nullptr ? 0 : innermost_scope->done_;
  for (const ProgressScope* scope = innermost_scope; scope != nullptr; scope = scope->outer_) {
    if (scope->progress_) {
      if (!scope->progress_(done)) throw Stopped();
      return;
    }
    done = scope->from_ + done * (scope->to_ - scope->from_);
  }
}

}  // namespace shardline
