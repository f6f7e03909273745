#pragma once

#include <deque>

#include "linked_run.h"

namespace shardline {

using LinkedRuns = std::deque<LinkedRun>;

/// Prints each run that cannot be estimated.
LinkedRuns load_runs(const std::string& folder, PresetSet& set);

/// Each fits its constants, and prints them with the errors by source.
void refit_steps(LinkedRuns& runs, PresetSet& set);
void refit_allocators(LinkedRuns& runs, PresetSet& set);

void print_rows(LinkedRuns& runs);

/// Fits the step level without each model family in turn, and returns the errors on those left out, in
/// Markdown. The constants are as before when it returns.
std::string cross_validate(LinkedRuns& runs, PresetSet& set);

}  // namespace shardline
