#pragma once

// The tree and the protocol behind a Group.

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "farside/object.hpp"
#include "farside/objects/detail/failures.hpp"
#include "farside/objects/detail/one_caller.hpp"
#include "farside/objects/detail/reduction.hpp"
#include "farside/objects/detail/words.hpp"
#include "farside/region.hpp"

namespace farside::detail {

/// This node's place in a tree over an object's participants, and a mailbox each way on each edge.
/// A subtree is a run of consecutive participants, headed by its first.
///
/// An edge is used in steps, in which each end sends one message. A parent answers its child, so
/// each message finds the mailbox free. But both ends of the top edge, from the root to its last
/// child, may send at once. So that edge has two mailboxes each way, and uses them in turn.
class GroupTree {
 public:
  /// A mailbox starts with a cache line that holds the step and a header. A piece follows.
  static constexpr std::size_t kLineBytes = 64;

  struct Edge {
    Rank peer;
    Rank first;  ///< The lowest rank below the edge,
    Rank last;   ///< and the highest.
    /// The mailboxes here and on the peer, for even and odd steps.
    std::array<LocalSpan<std::byte>, 2> inboxes;
    std::array<RemoteSpan<std::byte>, 2> outboxes;
    Word step = 0;

    [[nodiscard]] bool leads_down_to(Rank rank) const { return first <= rank && rank <= last; }

    // Where the pieces of this step lie.
    [[nodiscard]] LocalSpan<std::byte> piece_here(std::size_t size) const {
      return inboxes[step % 2].subspan(kLineBytes, size);
    }
    [[nodiscard]] RemoteSpan<std::byte> piece_there(std::size_t size) const {
      return outboxes[step % 2].subspan(kLineBytes, size);
    }
  };

  GroupTree(const Object& object, std::size_t piece_bytes, Where where);

  // These three have no edge in common.
  [[nodiscard]] std::optional<Edge>& top() { return top_; }
  [[nodiscard]] std::optional<Edge>& parent() { return parent_; }
  /// In ascending order.
  [[nodiscard]] std::vector<Edge>& children() { return children_; }

  void send(const Edge& edge, std::span<const std::byte> header, std::span<const std::byte> piece);
  /// Waits for the step's message, and loads its header. Its piece stays until this node next
  /// sends on that edge or, on the top edge, until it sends in the next step.
  void receive(const Edge& edge, std::span<std::byte> header) const;

 private:
  const Object& object_;
  std::size_t mailbox_bytes_;
  Region<std::byte> mailboxes_;
  std::optional<Edge> top_;
  std::optional<Edge> parent_;
  std::vector<Edge> children_;
};

/// Carries out one node's broadcasts and all-reduces.
class GroupProtocol {
 public:
  GroupProtocol(const Object& object, std::size_t piece_bytes, Where where);

  void run(const Call& call, Rank root, const GroupElements& data, const Reduction& reduction);

  template <class T>
  T run_on_value(const Call& call, Rank root, T value, const Reduction& reduction) {
    run(call, root, elements_of<T>({&value, 1}), reduction);
    call.returns(first_word(value));
    return value;
  }

 private:
  class [[gnu::visibility("hidden")]] Round;

  /// The bytes of `data` in each piece, or 0 if the root or the size of an element is invalid.
  [[nodiscard]] std::size_t stride_of(Rank root, const GroupElements& data, bool reduces) const;
  /// The same on all nodes for the same operation.
  Word hash_of(const Reduction& reduction);

  const Object& object_;
  std::size_t piece_bytes_;
  GroupTree tree_;
  bool fetches_results_;  ///< The top two nodes get each other's halves, rather than put them.
  std::vector<std::byte> scratch_;
  Reduction last_hashed_;
  Word last_hash_ = 0;
  OneCaller caller_;
  AbandonedCall abandoned_;
};

}  // namespace farside::detail
