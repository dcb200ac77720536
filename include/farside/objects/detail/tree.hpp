#pragma once

#include <optional>
#include <span>
#include <vector>

#include "farside/object.hpp"
#include "farside/region.hpp"

namespace farside::detail {

/// This node's place in a tree over an object's participants, and a mailbox each way on each edge.
/// A subtree is a run of consecutive participants, headed by its first.
///
/// It is used in rounds: a node hears from its children, tells its parent, hears from it and tells
/// its children. So each message answers the last one on its edge, and finds the mailbox free.
class Tree {
 public:
  struct Edge {
    Rank peer;
    Rank first;          ///< The lowest rank below the edge,
    Rank last;           ///< and the highest.
    std::size_t inbox;   ///< The mailbox here,
    std::size_t outbox;  ///< and the one on the peer.

    [[nodiscard]] bool leads_down_to(Rank rank) const { return first <= rank && rank <= last; }
  };

  Tree(const Object& object, std::size_t message_bytes, Where where);

  [[nodiscard]] const std::optional<Edge>& parent() const { return parent_; }
  /// In ascending order.
  [[nodiscard]] const std::vector<Edge>& children() const { return children_; }

  /// Starts a round and returns its number.
  Word next_round();
  void send(const Edge& edge, Word round, std::span<const std::byte> message);
  /// Waits for the round's message, which stays until this node sends on that edge.
  [[nodiscard]] LocalSpan<std::byte> receive(const Edge& edge, Word round) const;

 private:
  const Object& object_;
  std::size_t mailbox_words_;
  std::optional<Edge> parent_;
  std::vector<Edge> children_;
  Region<Word> mailboxes_;  ///< Each is the round of its message, and then the message.
  Buffer<Word> round_;
};

}  // namespace farside::detail
