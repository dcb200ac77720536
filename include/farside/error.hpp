#pragma once

#include <stdexcept>
#include <string>

#include "farside/types.hpp"

namespace farside {

/// The base of everything that the library throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The program broke a rule: a bad rank, index or option, or nodes that disagree on an object.
/// The call that throws it has posted nothing.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// A rank, an index or an address is out of range.
class RangeError : public UsageError {
 public:
  using UsageError::UsageError;
};

/// The machine lacks something: memory, a device, or room under a limit. The node can go on.
class ResourceError : public Error {
 public:
  using Error::Error;
};

/// An `expect` did not hold.
class ExpectationError : public Error {
 public:
  using Error::Error;
};

/// Another node failed, or cannot be reached.
class PeerError : public Error {
 public:
  PeerError(Rank rank, const std::string& cause)
      : Error("rank " + std::to_string(rank) + " failed: " + cause), rank_(rank) {}

  [[nodiscard]] Rank rank() const noexcept { return rank_; }

 private:
  Rank rank_;
};

}  // namespace farside
