#include "launch/launch.h"

#include <algorithm>

#include "base/text.h"
#include "estimate/warnings.h"
#include "output/json_writer.h"
#include "spec/changed_keys.h"

namespace shardline {
namespace {

std::string shell_line(std::vector<std::string> words) {
  for (std::string& word : words) word = shell_quoted(word);
  return join(words, " ");
}

}  // namespace

LaunchBuilder::LaunchBuilder(std::string target, const std::vector<std::string>& program,
                             std::span<const std::string_view> known_keys, const Layout& layout,
                             const Cluster& cluster)
    : launch_{.target = std::move(target),
              .model = layout.model.name,
              .gpus = layout.plan.gpus,
              .warnings = plan_warnings(cluster, layout)} {
  const auto refuse_unknown = [&](std::string_view owner, const std::vector<std::string>& keys) {
    for (const std::string& key : keys) {
      const std::string path = fmt::format("{}.{}", owner, key);
      refuse_if(std::ranges::find(known_keys, path) == known_keys.end(), path,
                "the export has no flag for it");
    }
  };
  refuse_unknown("model", changed_keys(layout.model));
  refuse_unknown("plan", changed_keys(layout.plan));
  const Count per_node = std::min(launch_.gpus, cluster.gpus_per_node);
  const Count nodes = ceil_div(launch_.gpus, per_node);
  refuse_if(
      nodes * per_node != launch_.gpus, "plan.gpus",
      fmt::format("{} GPUs do not fill nodes of {}: use gpus={}", launch_.gpus, per_node, nodes * per_node));
  launch_.launcher = {"torchrun", "--nnodes", fmt::format("{}", nodes), "--nproc-per-node",
                      fmt::format("{}", per_node)};
  launch_.launcher.insert(launch_.launcher.end(), program.begin(), program.end());
  if (nodes > 1) ask_for("the rendezvous flags of torchrun");
  if (layout.plan.imbalance != 1) warn("imbalance describes the data and the router, so it has no flag");
  if (layout.framework.name != launch_.target) {
    other_framework_ = fmt::format("the plan has the defaults and the prices of {}: pass --framework {}",
                                   in_quotes(layout.framework.name), launch_.target);
    warn(other_framework_);
  }
}

void LaunchBuilder::flag_list(std::string name, std::vector<std::string> values) {
  values.insert(values.begin(), std::move(name));
  launch_.flags.push_back(std::move(values));
}

void LaunchBuilder::refuse_if(bool beyond_target, std::string_view key, std::string_view reason) {
  if (beyond_target) refused_.push_back(fmt::format("{} ({})", key, reason));
}

Launch LaunchBuilder::finish() {
  if (refused_.empty()) return std::move(launch_);
  if (!other_framework_.empty()) refused_.push_back(other_framework_);
  refuse("{} cannot express {}", launch_.target, join(refused_, "; "));
}

std::string shell_quoted(std::string_view word) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.,/";
  if (!word.empty() && word.find_first_not_of(plain) == std::string_view::npos) return std::string(word);
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return text + "'";
}

std::string launch_text(const Launch& launch) {
  // A line end in the name would close the comment. The quotes are for shells that take no comments when
  // pasted.
  std::string text = fmt::format("# {} on {} GPUs\n", shell_quoted(printable(launch.model)), launch.gpus);
  for (const std::string& what : launch.to_supply) text += fmt::format("# Add {}.\n", what);
  text += shell_line(launch.launcher);
  for (const std::vector<std::string>& flag : launch.flags) text += " \\\n  " + shell_line(flag);
  return text + "\n";
}

std::string launch_json(const Launch& launch) {
  std::vector<std::string> arguments;
  for (const std::vector<std::string>& flag : launch.flags)
    arguments.insert(arguments.end(), flag.begin(), flag.end());
  return json_document([&](JsonWriter& json) {
    json.member("format", launch.target);
    json.member("model", launch.model);
    json.member("gpus", launch.gpus);
    json.key("launcher").array(launch.launcher);
    json.key("arguments").array(arguments);
    json.key("to_supply").array(launch.to_supply, JsonWriter::Style::indented);
    json.key("warnings").array(launch.warnings, JsonWriter::Style::indented);
  });
}

}  // namespace shardline
