#pragma once

#include <memory>

#include "farside/detail/access.hpp"
#include "farside/types.hpp"

namespace farside {

class Node;

namespace core {
class Attached;
class Ownership;
class Running;
}  // namespace core

/// A thread from `Node::spawn`. An exception that escapes its body fails the node.
class Thread {
 public:
  Thread(Thread&& other) noexcept;
  /// Joins the thread that this one held.
  Thread& operator=(Thread&& other) noexcept;
  /// Joins.
  ~Thread();

  /// Waits for the body and its final global fence, then rethrows what escaped from it.
  /// Does nothing the second time.
  void join();

 private:
  friend class Node;
  explicit Thread(std::unique_ptr<core::Running> running);

  std::unique_ptr<core::Running> running_;
};

/// Lets a thread that the program started use a node, with queue pairs of its own, until the scope
/// ends. Both ends are global fences. On a thread that is attached already it does nothing.
class Attachment {
 public:
  explicit Attachment(Node& node);
  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  ~Attachment();

 private:
  std::unique_ptr<core::Attached> attached_;
};

/// Passed to the body of `Node::spawn_daemon`, which waits for its requests through it.
class Daemon {
 public:
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  virtual ~Daemon() = default;

  /// As `Node::await`, but returns false once every participant has let go of the daemon's object
  /// and `ready` is still false. By then all that they posted has taken effect.
  template <class Predicate>
  [[nodiscard]] bool await(Predicate ready, Where where = Where::current()) {
    return await_erased(false, detail::Predicate(ready), where);
  }

  /// The same, as `Node::await_write`. The job may then be found deadlocked while the daemon waits,
  /// though only other threads throw.
  template <class Predicate>
  [[nodiscard]] bool await_write(Predicate ready, Where where = Where::current()) {
    return await_erased(true, detail::Predicate(ready), where);
  }

 protected:
  Daemon() = default;

 private:
  virtual bool await_erased(bool needs_write, detail::Predicate ready, Where where) = 0;
};

}  // namespace farside
