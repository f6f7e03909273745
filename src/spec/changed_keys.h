#pragma once

#include <string>
#include <vector>

#include "spec/keys.h"

namespace shardline {

template <class T>
concept OptionalObject = Keyed<typename T::value_type> && requires(T held) { held.has_value(); };

/// The keys in which `given` differs from `usual`. Within an object that both have, the inner keys are named,
/// as in `moe.top_k`; an object that only `given` has is compared with an empty one.
template <Keyed T>
std::vector<std::string> changed_keys(const T& given, const T& usual = {}) {
  // Both walks visit the same fields in the same order, so each address is cast back to its own type.
  std::vector<const void*> usual_fields;
  visit_keys(usual, [&](const Key& /*key*/, const auto& field) { usual_fields.push_back(&field); });
  std::vector<std::string> changed;
  auto next = usual_fields.begin();
  visit_keys(given, [&]<class Field>(const Key& key, const Field& field) {
    const Field& other = *static_cast<const Field*>(*next++);
    if (field == other) return;
    if constexpr (OptionalObject<Field>) {
      if (field) {
        for (const std::string& inner : changed_keys(*field, other.value_or(typename Field::value_type{})))
          changed.push_back(std::string(key.name) + "." + inner);
        return;
      }
    }
    changed.emplace_back(key.name);
  });
  return changed;
}

}  // namespace shardline
