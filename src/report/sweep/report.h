#pragma once

#include "estimate/estimate.h"
#include "output/json_writer.h"
#include "output/style.h"
#include "output/table.h"
#include "sweep/sweep.h"

namespace shardline {

/// The typical error in the ratio of two plans' times for the same job; see docs/sweep.md.
constexpr double kRankingError = 0.07;

Estimate estimate_of(const SweepQuestion& question, const Candidate& candidate);

/// As a scenario spells it.
std::string knob_text(const SweepCase& sweep_case, const Knobs& knobs, Knob knob);

std::string sweep_text(const SweepQuestion& question, const SweepResult& result, Style style);

// The pieces of that text, which the HTML page shares.
std::string sweep_title(const SweepQuestion& question, Style style = {});
constexpr std::string_view kPartialSweep = "Partial: the sweep was stopped, and better plans may exist.";
Table plans_table(const SweepQuestion& question, std::span<const Candidate> candidates);
std::string plan_marks_key();
std::string tally_text(const SweepTally& tally);

/// What to say when no plan passes.
struct MissAdvice {
  std::string verdict;
  std::string distance;
  std::string remedy;  ///< may be empty
};
MissAdvice miss_advice(const SweepQuestion& question, const SweepTally& tally, const Candidate& miss);

/// A scenario file that `estimate` reads.
std::string scenario_json(const SweepQuestion& question, const Candidate& candidate);

enum class RowFormat : std::uint8_t { json, csv };

/// Writes plans one at a time. Each call returns the next piece of the output.
class SweepRows {
 public:
  SweepRows(const SweepQuestion& question, RowFormat format);

  std::string row(const Candidate& candidate);
  std::string finish(const SweepResult& result);

 private:
  std::string start();

  const SweepQuestion& question_;
  RowFormat format_;
  bool preset_framework_;
  bool started_ = false;
  JsonWriter json_;
};

}  // namespace shardline
