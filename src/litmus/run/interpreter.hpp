#pragma once

#include <span>
#include <vector>

#include "farside/node.hpp"
#include "model/script.hpp"

namespace farside::litmus {

/// Where a script's locations are, as one node sees them.
struct Addresses {
  std::vector<Local<Word>> local;    ///< By location; null for another node's.
  std::vector<Remote<Word>> remote;  ///< By location.
  std::vector<Remote<Word>> fresh;   ///< By rank: a word that nothing writes.
};

/// Runs one thread of a script through the public API, and does nothing else: it touches no other
/// network memory, and spins only in `Node::await`. Borrows its arguments.
class Interpreter {
 public:
  Interpreter(Node& node, const model::Script::Thread& thread, const Addresses& addresses);

  /// Goes back to the first statement. An await that still fails at the deadline blocks the thread.
  void restart(Deadline deadline = Deadline::max());

  [[nodiscard]] bool has_ended() const { return next_ == thread_.statements.size(); }

  /// Runs the next statement. False if the thread is blocked and the execution does not count: an
  /// assumption or an await has failed, or a poll has nothing to take.
  [[nodiscard]] bool step();

  /// Runs the rest, with the same result. Operations may be in flight afterwards.
  [[nodiscard]] bool run();

  [[nodiscard]] std::span<const Word> registers() const { return registers_; }

 private:
  /// A put, get or remote atomic. One that has been waited for already may have no Work.
  struct Posted {
    Work work;
    Rank peer;
    std::uint32_t tag = model::kNone;
    bool polled = false;
  };

  void use_cpu(const model::Statement& statement, Word value);
  Work post(const model::Statement& statement, Word value);
  bool poll(Rank peer);
  void wait(std::uint32_t tag);
  bool await(const model::Statement& statement, Word value);

  Node& node_;
  const model::Script::Thread& thread_;
  const Addresses& addresses_;
  Deadline deadline_ = Deadline::max();
  std::size_t next_ = 0;
  std::vector<Word> registers_;
  std::vector<Posted> posted_;
};

}  // namespace farside::litmus
