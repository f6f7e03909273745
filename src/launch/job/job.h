#pragma once

#include <functional>
#include <map>

#include "launch/job/remarks.h"
#include "parallel/layout.h"
#include "sweep/question.h"
#include "syntax/value.h"
#include "validate/run_log.h"

namespace shardline {

/// What the user adds to a job's files. All of it wins over them.
struct JobRequest {
  std::vector<Value> typed;  ///< the flags of `read_scenario`
  std::optional<Count> vocab;
  std::map<std::string, std::string> variables;  ///< a script's arguments are named 1, 2, ...
};

/// A tool's flags or keys, each with its value. A flag that takes none has an empty one.
using ToolSettings = std::map<std::string, std::string>;

/// How a tool states a plan, so that advice can be given in its words.
struct Dialect {
  std::string tool;
  EnumSet<Knob> fixed;  ///< what it has no words for, which a sweep therefore leaves as it is
  std::function<ToolSettings(const Layout&, const Cluster&)> settings;
  std::vector<std::string> switches;  ///< plan keys besides the knobs that it can turn on, at no cost to the result
  EnumMap<Knob, Allowed> allowed;  ///< where it can state only some values
};

struct Job {
  Scenario scenario;
  ScriptNotes notes;
  Dialect dialect;
  std::optional<RunLog> log;
};

}  // namespace shardline
