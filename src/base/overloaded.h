#pragma once

namespace shardline {

/// For `std::visit` with one function per alternative, so that a new alternative does not compile until it
/// has one.
template <class... Functions>
struct Overloaded : Functions... {
  using Functions::operator()...;
};
template <class... Functions>
Overloaded(Functions...) -> Overloaded<Functions...>;

}  // namespace shardline
