#pragma once

// The faults of the software NIC. Any bytes in a queue either run or give one of these.

#include <fmt/format.h>

#include <cstdint>
#include <string>

#include "farside/error.hpp"

namespace farside::chain {

/// Why a NIC has stopped. Earlier requests have finished, and no later one has started. The faulty
/// request may have written the entries of its scatter list that precede the bad one.
struct Fault {
  enum class Kind : std::uint8_t {
    kShortMessage,
    kOversizedMessage,  ///< For the image's call size, or for the places of the RECV.
    kNoReceive,         ///< A message waits, nothing can run, and no RECV is enabled.
    kStepBudget,
    kInvalidOpcode,
    kMalformed,     ///< A size that the opcode, the ring or the enabled index does not allow.
    kInvalidQueue,  ///< A WAIT or an ENABLE names a queue that is absent or of the wrong sort.
    kInvalidKey,
    kOutOfRange,
    kReadOnly,
    kMisaligned,
    kTooLong,  ///< A SEND past the largest reply, or any request past Image::kMaxTransfer.
  };

  Kind kind = Kind::kMalformed;
  std::uint32_t queue = 0;
  std::uint32_t index = 0;  ///< Of the request's first entry.
  std::string cause{};      ///< "queue 2, index 17: " and the reason.
};

namespace nic {
/// Carries a fault to Nic::run, which adds where it happened.
class FaultError : public Error {
 public:
  FaultError(Fault::Kind kind, const std::string& reason) : Error(reason), kind_(kind) {}

  [[nodiscard]] Fault::Kind kind() const { return kind_; }

 private:
  Fault::Kind kind_;
};

/// It is out of line and takes its arguments by value, so a check costs its caller only a branch.
template <class... Values>
[[noreturn, gnu::cold, gnu::noinline]] void throw_fault(Fault::Kind kind,
                                                        fmt::format_string<Values&...> reason,
                                                        Values... values) {
  throw FaultError(kind, fmt::format(reason, values...));
}
}  // namespace nic

}  // namespace farside::chain
