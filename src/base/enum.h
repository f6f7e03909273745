#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

namespace shardline {

/// An enum gets its spelling in files and reports from an overload `names_of(Enum)` that returns this list,
/// in the order of its enumerators.
template <class... Names>
constexpr auto name_list(Names... names) {
  return std::array<std::string_view, sizeof...(Names)>{names...};
}

template <class E>
concept NamedEnum = requires(E value) { names_of(value); };

namespace detail {

/// GCC and Clang spell a value that has no enumerator as a cast, such as `(Axis)5`.
template <auto Value>
constexpr bool is_enumerator() {
  constexpr std::string_view signature = __PRETTY_FUNCTION__;
  return signature[signature.find("Value = ") + std::string_view("Value = ").size()] != '(';
}

template <NamedEnum E>
constexpr std::size_t count_enumerators() {
  constexpr std::size_t names = names_of(E{}).size();
#ifndef __CUDACC__
  static_assert(is_enumerator<static_cast<E>(names - 1)>() && !is_enumerator<static_cast<E>(names)>(),
                "names_of must have one name for each enumerator");
#endif
  return names;
}

}  // namespace detail

template <NamedEnum E>
constexpr std::size_t enum_size = detail::count_enumerators<E>();

template <NamedEnum E>
constexpr std::string_view name_of(E value) {
  static_assert(enum_size<E> > 0);
  return names_of(value)[static_cast<std::size_t>(value)];
}

template <NamedEnum E>
constexpr std::array<E, enum_size<E>> all_of_enum() {
  std::array<E, enum_size<E>> values{};
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<E>(i);
  return values;
}

/// One value per enumerator. A list that is too short does not compile, so no table can miss a new
/// enumerator.
template <NamedEnum E, class T>
struct EnumMap {
  std::array<T, enum_size<E>> values{};

  constexpr EnumMap() = default;
  template <std::size_t Size>
    requires(Size == enum_size<E>)
  // NOLINTNEXTLINE(*-explicit-*, *-avoid-c-arrays): only a built-in array takes its length from a list
  constexpr EnumMap(const T (&list)[Size]) : values(std::to_array(list)) {}

  constexpr T& operator[](E key) { return values[static_cast<std::size_t>(key)]; }
  constexpr const T& operator[](E key) const { return values[static_cast<std::size_t>(key)]; }
  bool operator==(const EnumMap&) const = default;
};

template <NamedEnum E>
class EnumSet {
 public:
  constexpr EnumSet() = default;
  constexpr EnumSet(std::initializer_list<E> members) {
    for (const E member : members) insert(member);
  }

  constexpr void insert(E member) { bits_ |= bit(member); }
  constexpr void erase(E member) { bits_ &= ~bit(member); }
  /// As one number, and back.
  [[nodiscard]] constexpr std::uint32_t bits() const { return bits_; }
  static constexpr EnumSet from_bits(std::uint32_t bits) {
    EnumSet set;
    set.bits_ = bits;
    return set;
  }
  [[nodiscard]] constexpr bool contains(E member) const { return (bits_ & bit(member)) != 0; }
  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }
  [[nodiscard]] std::vector<std::string_view> names() const {
    std::vector<std::string_view> present;
    for (const E member : all_of_enum<E>()) {
      if (contains(member)) present.push_back(name_of(member));
    }
    return present;
  }
  bool operator==(const EnumSet&) const = default;

 private:
  static_assert(enum_size<E> <= 32);
  static constexpr std::uint32_t bit(E member) { return 1U << static_cast<unsigned>(member); }
  std::uint32_t bits_ = 0;
};

}  // namespace shardline
