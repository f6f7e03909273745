#pragma once

#include "runs.h"

namespace shardline {

/// Predicts each source from a fit that saw none of its runs. Prints the errors as Markdown, gives each
/// framework its likely range, and returns the stiffness that did best.
double cross_validate(LinkedRuns& runs, PresetSet& set);

}  // namespace shardline
