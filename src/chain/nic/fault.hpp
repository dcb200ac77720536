#pragma once

#include <cstdint>
#include <string>

namespace farside::chain {

/// Why a NIC has stopped.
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

}  // namespace farside::chain
