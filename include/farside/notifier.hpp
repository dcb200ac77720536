#pragma once

#include <memory>

#include "farside/detail/access.hpp"
#include "farside/types.hpp"

namespace farside {

class Node;

namespace core {
class Notifying;
}

/// A file descriptor on which an event loop sleeps until its node's memory is written, as by a
/// signal, a message or a call, or until a rank fails. Each loop needs its own, and one thread uses
/// it at a time. The loop does its work whenever the descriptor is readable, and then calls `arm`.
class Notifier {
 public:
  /// Throws ResourceError if the process has no descriptor or thread to spare.
  explicit Notifier(Node& node);
  Notifier(const Notifier&) = delete;
  Notifier& operator=(const Notifier&) = delete;
  ~Notifier();

  /// For `epoll`, `poll` or `select`; do not read or close it. It is readable at first, and then
  /// stays so until `arm` returns true. It may become readable when there is nothing to do.
  [[nodiscard]] int descriptor() const;

  /// Returns false, and makes the descriptor readable, if `ready()` is true. Otherwise the
  /// descriptor is not readable until a write that `ready` may have missed, or a failure. A store
  /// through `view()` does not count. It takes up to about 50 microseconds.
  ///
  /// `ready` runs on the calling thread, which must be attached, and is a predicate as for
  /// `Node::await_write`. This throws as that does, and the descriptor is then readable.
  template <class Predicate>
  bool arm(Predicate ready, Peers depends_on = {}, Where where = Where::current()) {
    return arm_erased(detail::Predicate(ready), depends_on, where);
  }

 private:
  bool arm_erased(detail::Predicate ready, Peers depends_on, Where where);

  Node& node_;
  std::unique_ptr<core::Notifying> notifying_;
};

}  // namespace farside
