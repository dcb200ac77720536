#pragma once

// The compiler's output, which a Program holds.

#include <cstdint>
#include <string>
#include <vector>

#include "chain/image.hpp"
#include "chain/wqe.hpp"
#include "farside/chain/program.hpp"
#include "farside/types.hpp"

namespace farside::chain {

/// What keeps a request behind those before it in its queue, cheapest first.
enum class Ordering : std::uint8_t { kWorkQueue, kCompletion, kDoorbell };

/// What the disassembler cannot tell from the bytes. The NIC never sees it.
struct DebugInfo {
  struct Request {
    std::uint64_t offset = 0;  ///< In Image::memory.
    std::string label{};
    Where where{};  ///< Line 0 if no statement asked for it.
    /// Stronger than kWorkQueue on the first request after a WAIT, or a WAIT and an ENABLE.
    Ordering ordering = Ordering::kWorkQueue;
    /// The real opcode. A request under a condition may be posted as a NOP, and edited into this.
    wqe::Opcode opcode = wqe::Opcode::kNop;
  };

  /// A named range of Image::memory.
  struct Symbol {
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
    std::string name{};
  };

  std::vector<Request> requests{};    ///< All of them, RECV included, by ascending offset.
  std::vector<Symbol> symbols{};      ///< By ascending offset.
  std::vector<std::string> queues{};  ///< A label for each of Image::queues.
};

struct Compiled {
  Image image;
  DebugInfo debug;
};

/// Ways in which tests make the compiler go wrong, or reach rare states.
struct TestOptions {
  /// Gives edits only completion ordering, except those that recycle a queue.
  bool weaken_doorbells = false;
  /// Gives dependences within a queue only work-queue ordering.
  bool weaken_completions = false;
  /// Starts each queue's indices and counts this many laps short of 2^32.
  std::uint32_t laps_before_wrap = 0;
};

[[nodiscard]] Program compile(const Builder& builder, const CompileOptions& options,
                              const TestOptions& testing);

}  // namespace farside::chain
