#pragma once

#include <cstdint>
#include <string_view>

namespace shardline {

enum class FlagRole : std::uint8_t { value, list, toggle, idle_value, idle_toggle, matters, refused };

struct FlagRule {
  FlagRole role;
  std::string_view names;  ///< without dashes in front, parted by blanks; `*` stands for any ending
  std::string_view note;   ///< what the estimate leaves out, or why there is none
};

constexpr bool is_modelled(FlagRole role) { return role <= FlagRole::toggle; }

/// The first rule that names the flag, or else one that calls it unknown.
const FlagRule& megatron_rule(std::string_view name);

}  // namespace shardline
