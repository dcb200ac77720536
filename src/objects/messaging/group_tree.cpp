// A Group's 4-nomial tree. Write a participant's index in base 4: its parent's index is the same
// with the lowest digit that is not 0 cleared.

#include <algorithm>
#include <optional>

#include "farside/objects/detail/group.hpp"

namespace farside::detail {
namespace {

constexpr std::size_t kTreeRadix = 4;
constexpr std::size_t kFromParent = 0;  ///< A mailbox; those of the children follow it.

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

/// The mailbox in which `child`'s parent hears from it.
std::size_t mailbox_of(std::size_t child, std::size_t size) {
  const std::vector<std::size_t> siblings = children_of(parent_of(child), size);
  return kFromParent + 1 + (std::ranges::find(siblings, child) - siblings.begin());
}

}  // namespace

GroupTree::GroupTree(const Object& object, std::size_t piece_bytes, Where where)
    : object_(object),
      mailbox_bytes_(kLineBytes + (piece_bytes + kLineBytes - 1) / kLineBytes * kLineBytes),
      mailboxes_(object, "mailboxes",
                 (1 + children_of(0, object.participants().size()).size()) * mailbox_bytes_, {},
                 where) {
  const Ranks& ranks = object.participants();
  if (ranks.size() == 1) return;
  const std::size_t me = object.index_of(object.node().rank());
  const std::size_t top = children_of(0, ranks.size()).back();

  const auto edge_above = [&](std::size_t child) {
    Edge edge = {.peer = ranks[child == me ? parent_of(me) : child],
                 .first = ranks[child],
                 .last = ranks[std::min(ranks.size(), child + weight_of(child)) - 1]};
    std::size_t here = mailbox_of(child, ranks.size());
    std::size_t there = kFromParent;
    if (child == me) std::swap(here, there);
    for (const std::size_t turn : {0, 1}) {
      edge.inboxes[turn] = mailboxes_.local_span().subspan(here * mailbox_bytes_, mailbox_bytes_);
      edge.outboxes[turn] =
          mailboxes_.span_on(edge.peer).subspan(there * mailbox_bytes_, mailbox_bytes_);
      // The root has no parent, and `top` has fewer children than it, so these are spare.
      if (child == top) std::swap(here, there);
    }
    return edge;
  };
  if (me == 0 || me == top) top_ = edge_above(top);
  if (me != 0 && me != top) parent_ = edge_above(me);
  for (const std::size_t child : children_of(me, ranks.size())) {
    if (child != top) children_.push_back(edge_above(child));
  }
}

/// No fence is needed, since one thread's puts to one peer land in order.
void GroupTree::send(const Edge& edge, std::span<const std::byte> header,
                     std::span<const std::byte> piece) {
  Node& node = object_.node();
  const RemoteSpan<std::byte> mailbox = edge.outboxes[edge.step % 2];
  std::optional<Batch> batch;
  if (!is_direct(&node)) batch.emplace(node);
  if (!piece.empty()) node.put(edge.piece_there(piece.size()), piece);
  node.put(mailbox.subspan(sizeof(Word), kLineBytes - sizeof(Word)), header);
  node.put(Remote<Word>::unpack(mailbox.start().pack()), edge.step);
}

void GroupTree::receive(const Edge& edge, std::span<std::byte> header) const {
  const LocalSpan<std::byte> mailbox = edge.inboxes[edge.step % 2];
  const Local<Word> sent = mailbox.as<Word>()[0];
  object_.node().await_write([sent, step = edge.step] { return sent.load() == step; },
                             object_.participants());
  mailbox.subspan(sizeof(Word), kLineBytes - sizeof(Word)).load(header);
}

}  // namespace farside::detail
