#include "base/progress.h"

#include <utility>

namespace shardline {
namespace {

thread_local ProgressScope* innermost_scope = nullptr;

}  // namespace

ProgressScope::ProgressScope(Progress progress)
    : progress_(std::move(progress)), outer_(std::exchange(innermost_scope, this)) {}

ProgressScope::~ProgressScope() { innermost_scope = outer_; }

void ProgressScope::report(double done) {
  if (innermost_scope != nullptr) innermost_scope->done_ = done;
  poll();
}

void ProgressScope::poll() {
  const ProgressScope* scope = innermost_scope;
  if (scope != nullptr && scope->progress_ && !scope->progress_(scope->done_)) throw Stopped();
}

}  // namespace shardline
