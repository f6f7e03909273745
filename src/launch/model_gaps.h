#pragma once

// A framework's stock layers cannot build every model. That depends on no plan, and model code of the user's
// own closes the gap, so it is not a launch rule: the export names what is missing and leaves a place for it.

#include <string_view>
#include <vector>

#include "spec/model.h"

namespace shardline {

/// The model's keys that the target cannot be told.
class ModelGaps {
 public:
  /// Starts with what neither Megatron's flags nor torchtitan's builders have.
  explicit ModelGaps(const Model& model);

  void add_if(bool missing, std::string_view key) {
    if (missing) keys_.push_back(key);
  }
  [[nodiscard]] const std::vector<std::string_view>& keys() const { return keys_; }

 private:
  std::vector<std::string_view> keys_;
};

/// Whether the model has biases at just these sites. A site that it lacks, such as a dense MLP, counts for
/// neither side.
bool has_just_biases(const Model& model, EnumSet<BiasSite> sites);

}  // namespace shardline
