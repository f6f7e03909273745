#pragma once

#include <stdexcept>

namespace shardline {

/// The user's input cannot be answered. The message gives the place, the values and the likely fix.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A read or write failed for a reason outside the input's content.
class IoError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The backend that was asked for cannot run on this machine. The message says why.
class UnavailableError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace shardline
