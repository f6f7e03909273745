#pragma once

#include "report/json_writer.h"
#include "report/style.h"
#include "sweep/sweep.h"

namespace shardline {

/// The typical error in the ratio of two plans' times for the same job; see docs/sweep.md.
constexpr double kRankingError = 0.07;

/// As a scenario spells it.
std::string knob_text(const SweepCase& sweep_case, const Knobs& knobs, Knob knob);

std::string sweep_text(const SweepQuestion& question, const SweepResult& result, Style style);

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
