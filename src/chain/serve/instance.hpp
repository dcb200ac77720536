#pragma once

// A chain that is loaded on the software NIC. Runner and Service are both built on it.

#include <optional>
#include <span>
#include <vector>

#include "chain/image.hpp"
#include "chain/nic/nic.hpp"
#include "farside/chain/call.hpp"
#include "farside/chain/grant.hpp"
#include "farside/chain/program.hpp"

namespace farside::chain {

/// A program whose memories are bound to bytes. It keeps both alive for its instances.
class BoundProgram {
 public:
  /// Throws UsageError unless there is one fitting grant for each memory, and no other.
  BoundProgram(Program program, Grants grants);

  [[nodiscard]] const Image& image() const;

  /// In the order of the image's slots.
  [[nodiscard]] std::span<const std::span<std::byte>> slots() const { return slots_; }

 private:
  Program program_;
  Grants grants_;
  std::vector<std::span<std::byte>> slots_;
};

/// One caller's copy of a chain. A call lasts from its message until the NIC is idle, so all that
/// it stores has taken effect by its end, and a fault is never blamed on the next call.
class Instance {
 public:
  /// `bound` must outlive it.
  Instance(const BoundProgram& bound, NicOptions options)
      : nic_(bound.image(), bound.slots(), std::move(options)) {}

  void begin(std::span<const std::byte> call);

  /// Runs about `slice` steps. True once the call has ended, in a reply or an error.
  bool advance(std::uint64_t slice);

  // Of the call that ended last.

  [[nodiscard]] const std::optional<CallError>& error() const { return error_; }
  [[nodiscard]] const Reply& reply() const { return reply_; }
  void add_to(Counts& counts) const;

 private:
  void fail(CallError::Kind kind, const std::string& cause);

  Nic nic_;
  std::uint64_t earlier_requests_ = 0;
  bool has_replied_ = false;
  Reply reply_;
  std::optional<CallError> error_;
};

}  // namespace farside::chain
