#pragma once

#include <fmt/format.h>

#include "chain/nic/fault.hpp"
#include "farside/error.hpp"

namespace farside::chain::nic {

/// A fault on its way to Nic::run, which adds where it happened.
class Refusal : public Error {
 public:
  Refusal(Fault::Kind kind, const std::string& reason) : Error(reason), kind_(kind) {}

  [[nodiscard]] Fault::Kind kind() const { return kind_; }

 private:
  Fault::Kind kind_;
};

/// Out of line, and takes values, so that a check costs its caller only a branch.
template <class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(Fault::Kind kind,
                                                   fmt::format_string<Values&...> reason,
                                                   Values... values) {
  throw Refusal(kind, fmt::format(reason, values...));
}

}  // namespace farside::chain::nic
