#pragma once

#include <span>

#include "farside/error.hpp"
#include "model/instruction.hpp"

namespace farside::explore {

/// Threads that the search drives, an instruction at a time. What a thread does next may depend
/// only on what its instructions have yielded.
class Program {
 public:
  virtual ~Program() = default;

  /// Starts afresh. Returns the number of threads that nobody spawns.
  virtual model::ThreadId restart() = 0;

  /// Runs a thread up to its next instruction, which is valid until the next call. `yielded` is
  /// what its last one yields.
  ///
  /// A thread whose await attempt has failed may be stepped again. It then ignores `yielded` and
  /// makes a new attempt, as if the failed one's instructions had never been.
  virtual const model::Instruction& step(model::ThreadId thread, std::span<const Word> yielded) = 0;
};

/// A thread was given the same values as before, and did something else.
class Diverged : public Error {
 public:
  Diverged(model::ThreadId thread, std::uint32_t tag_before, std::uint32_t tag_now)
      : Error("the program behaves differently on replay"),
        thread_(thread),
        tag_before_(tag_before),
        tag_now_(tag_now) {}

  [[nodiscard]] model::ThreadId thread() const { return thread_; }
  [[nodiscard]] std::uint32_t tag_before() const { return tag_before_; }
  [[nodiscard]] std::uint32_t tag_now() const { return tag_now_; }

 private:
  model::ThreadId thread_;
  std::uint32_t tag_before_;
  std::uint32_t tag_now_;
};

}  // namespace farside::explore
