#pragma once

#include <span>

#include "input/huggingface/config.h"
#include "spec/model.h"

namespace shardline {

/// Which layers have the window when the config has no `layer_types`.
enum class WindowRule : std::uint8_t {
  all,
  periodic,         ///< all but every `sliding_window_pattern`-th
  second_full,      ///< all but every second
  from_limit,       ///< those from `max_window_layers` on
  odd_below_limit,  ///< the first, third and so on, below `max_window_layers`
  rope_chunks,      ///< chunks in the layers that have rotary positions
};

/// What one `model_type` means.
struct HfType {
  std::string_view name;
  std::string_view keys;             ///< what its config class reads, as HfConfig takes it
  std::string_view more_keys;        ///< those of its family, which `keys` overrides
  Model traits;                      ///< what no key states
  EnumSet<BiasSite> attention_bias;  ///< what `attention_bias` switches on
  WindowRule windows = WindowRule::all;
  void (*finish)(const HfConfig&, Model&) = nullptr;  ///< for keys that only this type has
};

std::span<const HfType> hf_types();

}  // namespace shardline
