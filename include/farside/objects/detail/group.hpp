#pragma once

// The tree and the protocol behind a Group.

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "farside/object.hpp"
#include "farside/objects/detail/failures.hpp"
#include "farside/objects/detail/one_caller.hpp"
#include "farside/objects/detail/words.hpp"
#include "farside/region.hpp"

namespace farside::detail {

/// The data of a call, with its type erased.
struct GroupElements {
  std::span<std::byte> bytes;
  std::size_t element_bytes;
  std::string_view type;
};

template <class T>
GroupElements elements_of(std::span<T> data) {
  static const std::string type = type_name<T>();
  return {std::as_writable_bytes(data), sizeof(T), type};
}

/// The operation of an all-reduce, with its type erased. That of a broadcast is empty.
struct Reduction {
  /// Folds the elements of its second argument into those of its first.
  using Combine = std::function<void(std::span<std::byte>, std::span<std::byte>)>;

  Combine combine;
  const std::type_info* type = nullptr;
  std::uintptr_t function = 0;  ///< The operation's address if it is a function pointer, or 0.

  /// Fills in `type` and `function`, by which nodes compare their operations.
  template <class Operation>
  void identify(const Operation& operation) {
    type = &typeid(Operation);
    if constexpr (std::is_pointer_v<Operation>)
      function = reinterpret_cast<std::uintptr_t>(operation);
  }
  template <class Signature>
  void identify(const std::function<Signature>& operation) {
    type = &operation.target_type();
    if (const auto* pointer = operation.template target<Signature*>()) identify(*pointer);
  }
};

template <class T, class Operation>
Reduction reduction_of(Operation& operation) {
  Reduction reduction;
  reduction.combine = [&operation](std::span<std::byte> lower, std::span<std::byte> higher) {
    for (std::size_t at = 0; at < lower.size(); at += sizeof(T)) {
      Storage<T> a;
      Storage<T> b;
      std::memcpy(&a, &lower[at], sizeof(T));
      std::memcpy(&b, &higher[at], sizeof(T));
      const T both = operation(a.value(), b.value());
      std::memcpy(&lower[at], &both, sizeof(T));
    }
  };
  reduction.identify(operation);
  return reduction;
}

/// This node's place in a tree over an object's participants, and a mailbox each way on each edge.
/// A subtree is a run of consecutive participants, headed by its first.
///
/// It is used in rounds: a node hears from its children, tells its parent, hears from it and tells
/// its children. So each message answers the last one on its edge, and finds the mailbox free.
class GroupTree {
 public:
  struct Edge {
    Rank peer;
    Rank first;          ///< The lowest rank below the edge,
    Rank last;           ///< and the highest.
    std::size_t inbox;   ///< The mailbox here,
    std::size_t outbox;  ///< and the one on the peer.

    [[nodiscard]] bool leads_down_to(Rank rank) const { return first <= rank && rank <= last; }
  };

  GroupTree(const Object& object, std::size_t message_bytes, Where where);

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
  class Round;

  /// The bytes of `data` in each piece, or 0 if the root or the size of an element is invalid.
  [[nodiscard]] std::size_t stride_of(Rank root, const GroupElements& data, bool reduces) const;

  const Object& object_;
  std::size_t piece_bytes_;
  GroupTree tree_;
  std::vector<std::byte> scratch_;
  OneCaller caller_;
  AbandonedCall abandoned_;
};

}  // namespace farside::detail
