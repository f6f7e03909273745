#pragma once

// Each command's answer as one HTML page.

#include "estimate/estimate.h"
#include "reuse/ladder.h"
#include "simulate/cheapest.h"
#include "sweep/sweep.h"
#include "validate/kernel_comparison.h"
#include "validate/run_comparison.h"

namespace shardline::html {

std::string estimate_page(const Estimate& estimate, const std::vector<std::string>& ignored_flags = {});

/// `front` is the Pareto front of all plans. If it is empty, the page draws that of the ranked ones.
std::string sweep_page(const SweepQuestion& question, const SweepResult& result,
                       std::span<const Candidate> front, std::vector<std::string> warnings);

std::string simulation_page(const Simulation& simulation, const std::optional<CheapestFabric>& cheapest,
                            const std::vector<std::string>& ignored_flags = {});

std::string arena_page(const ArenaPlan& plan, const ReuseOptions& options,
                       std::vector<std::string> warnings = {});
std::string ladder_page(const Ladder& ladder, const ReuseOptions& options, const Scenario& scenario);

/// `failures` are the comparison's own, at the user's tolerance.
std::string kernels_page(const KernelComparison& comparison, const std::vector<std::string>& failures);
std::string runs_page(const RunComparison& comparison, const std::vector<std::string>& failures);

}  // namespace shardline::html
