#pragma once

#include <bitset>
#include <cstdint>

#include "model/instruction.hpp"

namespace farside::model {

using EventId = std::uint32_t;
using OperationId = std::uint32_t;

/// A moment in an execution. A delayed write has two, its issue and then its effect; every other
/// event has one. The parts of an atomic access share theirs.
using Point = std::uint32_t;

/// As the source of a read, or the write before another: the location's first value.
inline constexpr EventId kInitial = kNone;

/// The papers' names are in the comments. Their U is an update's read and write, on one point.
enum class Kind : std::uint8_t {
  kLocalRead,  // lR
  kUpdateRead,
  kNicLocalRead,   // nlR
  kNicRemoteRead,  // nrR
  kNicAtomicRead,  // narR

  kUpdateWrite,
  kLocalWrite,      // lW
  kNicLocalWrite,   // nlW
  kNicRemoteWrite,  // nrW
  kNicAtomicWrite,  // narW

  kFence,     // F
  kWait,      // P
  kNicFence,  // nF
  kChoice,
};

constexpr bool is_read(Kind kind) { return kind <= Kind::kNicAtomicRead; }
constexpr bool is_write(Kind kind) { return kind >= Kind::kUpdateWrite && kind < Kind::kFence; }
constexpr bool is_delayed(Kind kind) { return kind >= Kind::kLocalWrite && kind < Kind::kFence; }
constexpr bool is_atomic_read(Kind kind) {
  return kind == Kind::kUpdateRead || kind == Kind::kNicAtomicRead;
}
constexpr bool is_atomic_write(Kind kind) {
  return kind == Kind::kUpdateWrite || kind == Kind::kNicAtomicWrite;
}

/// The model's rules, with the numbers that docs/memory-model.md gives them.
enum class Rule : std::uint8_t {
  kIssueThenEffect = 1,
  kProgramOrder,
  kReadsFrom,
  kReadsBefore,
  kModificationOrder,
  kCompletion,
  kFlushOrder,
  kAtomicOrder,
};

/// Rules to leave out, by number. Only tests leave any out, to show that each one matters.
using Waivers = std::bitset<9>;

/// Edges into an event that the program alone decides: one from each event of a range.
struct Link {
  EventId first;
  std::uint32_t count;
  Rule rule;
  bool from_effect;
  bool to_effect;
};

/// An event is first *declared*, which fixes what it is, and then *placed*, which fixes what it
/// reads or which write it follows.
struct Event {
  Word value = 0;
  Word given = 0;  ///< Its access's `value`.
  Location location = kNone;
  OperationId operation = kNone;
  ThreadId thread = kNone;
  std::uint32_t offset = 0;

  Point issue = 0;
  EventId lead = 0;  ///< The first event of its atomic access.
  std::uint32_t first_link = 0;
  std::uint32_t last_link = 0;  ///< One past.

  /// Its place in the order of placing, which a revisited read keeps.
  std::uint32_t stamp = kNone;
  /// For a read, the write that it reads (rf). For a write, the one before it (mo).
  EventId source = kInitial;
  /// For a read, the next reader of its source. For a write, the one after it.
  EventId next = kNone;
  EventId first_reader = kNone;

  Kind kind = Kind::kFence;
  std::uint8_t size = 0;
  std::uint8_t parts = 1;    ///< On a lead: the events of its access.
  std::uint8_t sharers = 1;  ///< On the first event of a point: the events on it.
  bool placed = false;
  bool skipped = false;  ///< The write of a compare-swap that failed.

  [[nodiscard]] Point effect() const { return issue + (is_delayed(kind) ? 1 : 0); }

  /// True if other events may read it, or write what it reads.
  [[nodiscard]] bool is_shared() const { return location != kNone && !skipped; }
};

/// The first event on a point, and whether the point is a delayed write's second.
constexpr EventId event_at(Point point) { return point / 2; }
constexpr bool is_effect(Point point) { return point % 2 != 0; }

/// A declared instruction. Its events are consecutive: reads, then writes, then results; or just
/// one.
struct Operation {
  Op op;
  Attempt attempt;
  Rank peer;
  std::uint32_t argument;
  std::uint32_t tag;
  Update update;

  ThreadId thread;
  std::uint32_t ordinal;  ///< Its place among its thread's operations.
  EventId first;
  std::uint32_t reads;
  std::uint32_t writes;
  std::uint32_t size;

  /// The latest of each sort in its thread, this one included, by place in the thread; or kNone.
  struct Frontier {
    std::uint32_t cpu = kNone;
    std::uint32_t store = kNone;
    // On this operation's queue pair.
    std::uint32_t gate = kNone;          ///< A put or a remote fence.
    std::uint32_t remote_write = kNone;  ///< A put or an atomic.
    std::uint32_t local_write = kNone;   ///< A get or an atomic.
  } frontier;

  [[nodiscard]] bool has_results() const { return op == Op::kGet || op == Op::kAtomic; }
  [[nodiscard]] EventId first_write() const { return first + reads; }
  [[nodiscard]] EventId first_result() const { return first + reads + writes; }
  [[nodiscard]] EventId end() const { return first + size; }
};

}  // namespace farside::model
