// A Group's 4-nomial tree. Write a participant's index in base 4: its parent's index is the same
// with the lowest digit that is not 0 cleared.

#include <algorithm>

#include "farside/objects/detail/group.hpp"

namespace farside::detail {
namespace {

constexpr std::size_t kTreeRadix = 4;
constexpr std::size_t kFromParent = 0;  ///< A mailbox; those of the children follow it.
constexpr std::size_t kLineBytes = 64;

/// The weight of the lowest digit of `index` that is not 0, and so the size of a full subtree.
std::size_t weight_of(std::size_t index) {
  std::size_t weight = 1;
  while (index / weight % kTreeRadix == 0) weight *= kTreeRadix;
  return weight;
}

std::size_t parent_of(std::size_t index) { return index - index % (weight_of(index) * kTreeRadix); }

std::vector<std::size_t> children_of(std::size_t index, std::size_t size) {
  const std::size_t end = index == 0 ? size : std::min(size, index + weight_of(index));
  std::vector<std::size_t> children;
  for (std::size_t child = index + 1; child < end; child += weight_of(child)) {
    children.push_back(child);
  }
  return children;
}

/// The edge above `child`, as its parent sees it.
GroupTree::Edge edge_to(std::size_t child, const Ranks& ranks) {
  const std::vector<std::size_t> siblings = children_of(parent_of(child), ranks.size());
  const std::size_t position = std::ranges::find(siblings, child) - siblings.begin();
  return {.peer = ranks[child],
          .first = ranks[child],
          .last = ranks[std::min(ranks.size(), child + weight_of(child)) - 1],
          .inbox = kFromParent + 1 + position,
          .outbox = kFromParent};
}

}  // namespace

GroupTree::GroupTree(const Object& object, std::size_t message_bytes, Where where)
    : object_(object),
      mailbox_words_((sizeof(Word) + message_bytes + kLineBytes - 1) / kLineBytes *
                     (kLineBytes / sizeof(Word))),
      mailboxes_(object, "mailboxes",
                 (1 + children_of(0, object.participants().size()).size()) * mailbox_words_, {},
                 where),
      round_(object.node(), 1, where) {
  const Ranks& ranks = object.participants();
  const std::size_t me = object.index_of(object.node().rank());
  for (const std::size_t child : children_of(me, ranks.size())) {
    children_.push_back(edge_to(child, ranks));
  }
  if (me == 0) return;
  parent_ = edge_to(me, ranks);
  parent_->peer = ranks[parent_of(me)];
  std::swap(parent_->inbox, parent_->outbox);
}

Word GroupTree::next_round() {
  const Word round = round_.local().load() + 1;
  round_.local().store(round);
  return round;
}

/// No fence is needed, since one thread's puts to one peer land in order.
void GroupTree::send(const Edge& edge, Word round, std::span<const std::byte> message) {
  Node& node = object_.node();
  const RemoteSpan<Word> mailbox =
      mailboxes_.span_on(edge.peer).subspan(edge.outbox * mailbox_words_, mailbox_words_);
  const Batch batch(node);
  node.put(mailbox.subspan(1, mailbox_words_ - 1).bytes(), message);
  node.put(mailbox[0], round);
}

LocalSpan<std::byte> GroupTree::receive(const Edge& edge, Word round) const {
  const LocalSpan<Word> mailbox =
      mailboxes_.local_span().subspan(edge.inbox * mailbox_words_, mailbox_words_);
  object_.node().await_write([round, sent = mailbox[0]] { return sent.load() == round; },
                             object_.participants());
  return mailbox.subspan(1, mailbox_words_ - 1).bytes();
}

}  // namespace farside::detail
