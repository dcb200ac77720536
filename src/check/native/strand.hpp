#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "check/native/abstraction.hpp"
#include "check/native/fiber.hpp"
#include "check/native/memory.hpp"
#include "check/native/sites.hpp"
#include "farside/check.hpp"
#include "model/instruction.hpp"

namespace farside::checker {

/// Why a thread cannot go on: a violation, or else something that the checker cannot follow.
struct Stop {
  std::optional<Violation::Kind> violation;
  std::string message;
};

/// For an await at `place` whose answer has changed though network memory has not.
Stop awaits_ordinary_memory(std::string_view place);

/// What all threads of a checked program share.
struct Stage {
  Memory memory;
  std::uint32_t max_steps;
  Abstraction abstraction = {};
  /// A fence has all its events even where this program gives it nothing to order.
  bool spells_out_fences = false;
  Sites sites = {};
  Journal* journal = nullptr;
  bool break_at_stop = false;  ///< For a debugger.
};

/// One thread of the program, as a source of instructions. It runs ahead of the search for as long
/// as it needs no value from it, and queues what it issues.
class Strand {
 public:
  /// How far the task has come.
  struct Position {
    std::uint32_t issued;
    std::uint64_t seen;  ///< A hash of the values that it has been given.
  };

  Strand(Stage& stage, model::ThreadId id, core::Lane& lane, std::function<void()> task);

  // For the search's side.

  /// Makes ready for the task's next run.
  void reset();
  const model::Instruction& step(std::span<const Word> yielded);

  /// Ends the task wherever it is: by an exception if it can take one, and until then with library
  /// calls that do nothing.
  void abandon();

  /// After a `kFail`.
  [[nodiscard]] const Stop& stop() const { return stop_; }

  /// The innermost call scope of the paused task, or null.
  [[nodiscard]] const Call* call() const { return fiber_.call(); }

  // For the task.

  [[nodiscard]] bool abandoned() const { return abandoned_; }
  [[nodiscard]] std::uint32_t issued() const { return issued_; }
  [[nodiscard]] Position position() const { return {issued_, seen_}; }

  /// "after file:line", of its last access in the user's code.
  [[nodiscard]] std::string whereabouts() const;

  /// Once abandoned: false where an exception would end in `std::terminate`.
  bool may_throw();

  /// Starts the next instruction, for a call of the core API. The reference is good until the next.
  model::Instruction& issue(model::Op op, std::string_view function);

  /// Give that instruction its lists, in this order. `fill` appends accesses to a vector.
  template <class Fill>
  void add(std::span<const model::Access> model::Instruction::*list, Fill fill) {
    fill(accesses_);
    Queued& last = queue_.back();
    const auto end = static_cast<std::uint32_t>(accesses_.size());
    if (list == &model::Instruction::reads) last.writes = end;
    if (list != &model::Instruction::results) last.results = end;
    last.end = end;
  }
  void add_awaited(std::uint32_t ordinal);

  /// Waits until the search has taken all that is queued. Returns what the last instruction yields;
  /// nothing if the strand is being abandoned and cannot throw yet.
  std::span<const Word> sync();

  /// Ends the execution here. The first throws if the strand is later abandoned and can.
  void halt(Stop stop);
  void halt_without_throwing(Stop stop) noexcept;

  /// Await attempts. A failed one's instructions are forgotten if the search steps the strand
  /// again.
  void begin_attempt();
  void end_attempt() { --attempts_; }
  void fail_attempt(Position start);

  void end_call(const Call& call);

  /// Around the specification of the innermost call. A result of nothing is not told.
  void begin_specified();
  void end_specified(std::optional<Word> result);

 private:
  struct Queued {
    model::Instruction instruction;
    // Where its lists start in `accesses_` and `awaited_`.
    std::uint32_t reads, writes, results, end;
    std::uint32_t awaited, awaited_end;
  };

  model::Instruction& enqueue(model::Op op, std::string_view function);
  void clear_queue();
  void record(std::string_view function);
  std::size_t note(const Call& call);
  void follow_outermost_call();
  void after_drop(int signal);
  void leave_if_possible();

  Stage& stage_;
  model::ThreadId id_;
  core::Lane& lane_;
  Fiber fiber_;

  std::vector<Queued> queue_;
  std::vector<model::Access> accesses_;
  std::vector<std::uint32_t> awaited_;
  std::size_t taken_ = 0;
  std::span<const Word> yielded_;

  std::uint32_t issued_ = 0;
  std::uint64_t seen_ = 0;
  std::uint32_t last_site_ = model::kNone;
  int attempts_ = 0;
  bool attempt_is_new_ = false;
  std::optional<std::size_t> visit_;
  std::optional<std::size_t> specified_;

  Stop stop_;
  bool abandoned_ = false;
  std::uint32_t calls_since_abandoned_ = 0;
};

}  // namespace farside::checker
