#pragma once

#include <string>

#include "farside/object.hpp"

namespace farside::detail {

/// For a handler of an exception that ends the current call in the middle of `object`'s protocol.
/// Tells all who wait for the rest of that call, and returns the cause in words.
std::string abandon_call(const Object& object);

/// Remembers such a call. The node is then out of step with the others for good, and a later call
/// would pair with the wrong one of theirs. For one thread at a time.
class Interruption {
 public:
  /// In place of `abandon_call`.
  void record(const Object& object) { cause_ = abandon_call(object); }

  /// Throws UsageError if there has been one.
  void check() const {
    if (!cause_.empty()) [[unlikely]] {
      refuse();
    }
  }

 private:
  [[noreturn]] void refuse() const;

  std::string cause_;
};

}  // namespace farside::detail
