#pragma once

#include "farside/object.hpp"
#include "farside/remote.hpp"

namespace farside::detail {

/// A ticket lock in two words of one node, which its waiters poll with gets. It fences nothing.
class TicketPair {
 public:
  TicketPair(const Object& lock, Remote<Word> next, Remote<Word> serving)
      : lock_(lock), next_(next), serving_(serving) {}

  [[nodiscard]] Rank home() const { return serving_.rank(); }

  /// Returns the caller's ticket, once that is served.
  [[nodiscard]] Word enter() const {
    Node& node = lock_.node();
    const Word ticket = node.fetch_add(next_, 1);
    Word served = 0;
    node.await_trigger(
        {Trigger::Kind::kValue, home(), ticket, &served},
        [&] { return (served = node.read(serving_)) == ticket; }, lock_.participants());
    return ticket;
  }

  /// Takes the next `ticket` only if it is the one being served.
  [[nodiscard]] bool try_enter(Word& ticket) const {
    ticket = lock_.node().read(serving_);
    return lock_.node().compare_swap(next_, ticket, ticket + 1) == ticket;
  }

  void leave(Word ticket) const { lock_.node().put(serving_, ticket + 1); }

 private:
  const Object& lock_;
  Remote<Word> next_;
  Remote<Word> serving_;
};

}  // namespace farside::detail
