#pragma once

// What a call of a chain gives back, whether it goes through a Runner or a Service.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "farside/error.hpp"
#include "farside/types.hpp"

namespace farside::chain {

/// The bytes that a chain sent back.
using Reply = std::vector<std::byte>;

/// The word at `8 * index` in a reply. Throws RangeError if the reply ends before it does.
[[nodiscard]] Word word_of(std::span<const std::byte> reply, std::size_t index = 0);

/// The steps that one call may take, unless an option says otherwise. A work request is one step,
/// and one more for each 256 bytes that it moves.
inline constexpr std::uint64_t kDefaultStepBudget = std::uint64_t{1} << 24;

/// One call failed. What it stored in granted memory before the fault stays, nothing after the
/// fault happens, and the caller's next call is served as usual.
class CallError : public Error {
 public:
  enum class Kind : std::uint8_t {
    kShortCall,       ///< Fewer bytes than the chain's arguments.
    kOversizedCall,   ///< More bytes than the chain's arguments.
    kInvalidOpcode,   ///< A request had an opcode that the NIC does not know.
    kInvalidRequest,  ///< A request was malformed in another way, or a reply was too long.
    kAccessDenied,    ///< A request reached outside a grant, or wrote to a read-only one.
    kStepBudget,      ///< The chain was still running when its budget was spent.
    kNoReply,         ///< The chain stopped without a reply.
  };

  CallError(Kind kind, const std::string& cause) : Error(cause), kind_(kind) {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

/// What a Runner or a Service has done so far. Subtract two readings to measure an interval.
struct Counts {
  std::uint64_t calls = 0;     ///< Calls that have ended, in a reply or an error.
  std::uint64_t errors = 0;    ///< Calls that failed. Only then does the CPU reload the queues.
  std::uint64_t requests = 0;  ///< Work requests that those calls executed.

  friend bool operator==(const Counts&, const Counts&) = default;
  friend Counts operator-(const Counts& a, const Counts& b) {
    return {a.calls - b.calls, a.errors - b.errors, a.requests - b.requests};
  }
};

}  // namespace farside::chain
