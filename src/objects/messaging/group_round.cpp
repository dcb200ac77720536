// Each piece of a call is one round up the tree and down again. The way up gathers the data and
// compares the calls; the way down spreads the result, or the fault.
//
// The two nodes of the top edge share the last step of an all-reduce:
// - For a short piece and a repeatable operation, both send at once and both combine, as in
//   recursive doubling. That saves a trip.
// - Of a long piece, each combines one half, as in Rabenseifner's reduce-scatter and all-gather.
// Otherwise the root combines. So an element is computed either once or repeatably, which is why
// all get the same bits. Every way starts with one message in each direction, so calls that differ
// meet.

#include "objects/messaging/group_round.hpp"

#include <algorithm>
#include <cfenv>
#include <cstring>
#include <utility>

#include "farside/detail/in_place.hpp"

namespace farside::detail {
namespace {

constexpr std::size_t kMostRepeatedBytes = 1024;
constexpr std::size_t kLongBytes = 16 << 10;
constexpr std::size_t kRunBytes = 4096;

static_assert(sizeof(Word) + sizeof(GroupHeader) == GroupTree::kLineBytes);

/// This thread's rounding mode, and whether it flushes subnormal numbers to zero. Never 0.
std::uint32_t rounding_of_cpu() {
#if defined(__x86_64__)
  return (__builtin_ia32_stmxcsr() & 0xe040U) + 1;
#elif defined(__aarch64__)
  Word control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return static_cast<std::uint32_t>(control) + 1;
#else
  return static_cast<std::uint32_t>(std::fegetround()) + 1;
#endif
}

void copy_piece(std::span<const std::byte> from, std::byte* to) {
  if (from.data() != to && !from.empty()) std::memcpy(to, from.data(), from.size());
}

}  // namespace

GroupProtocol::Round::Round(GroupProtocol& group, const GroupSignature& call,
                            const Reduction& reduction, std::size_t element_bytes, Bytes piece)
    : group_(group),
      node_(group.object_.node()),
      reduction_(reduction),
      element_bytes_(element_bytes),
      piece_(piece),
      value_(piece),
      header_{.call = call} {
  if (group.scratch_.size() < 2 * piece.size()) group.scratch_.resize(2 * piece.size());
  total_ = Bytes(group.scratch_).first(piece.size());
  operand_ = Bytes(group.scratch_).last(piece.size());
}

const GroupHeader& GroupProtocol::Round::run() {
  GroupTree& tree = group_.tree_;
  for (Edge& child : tree.children()) gather(child);
  if (std::optional<Edge>& parent = tree.parent()) ask(*parent);
  if (std::optional<Edge>& top = tree.top()) cross(*top);
  if (is_ok()) copy_piece(std::exchange(value_, piece_), piece_.data());
  for (std::size_t child = tree.children().size(); child-- > 0;) {  // the deepest first
    answer(tree.children()[child]);
  }
  return header_;
}

/// A broadcast crosses each edge once, away from its root.
bool GroupProtocol::Round::crosses(const Edge& edge, bool upwards) const {
  return reduces() || edge.leads_down_to(static_cast<Rank>(header_.call.root)) == upwards;
}

void GroupProtocol::Round::gather(Edge& child) {
  ++child.step;
  if (!receive(child) || !crosses(child, true)) return;
  const Bytes other = received(child, piece_.size());
  if (reduces()) fold(child, reduction_.combine, total_, value_.data(), other.data());
  value_ = reduces() ? total_ : other;
}

void GroupProtocol::Round::ask(Edge& parent) {
  ++parent.step;
  send(parent, crosses(parent, true) ? value_ : Bytes());
  if (receive(parent) && crosses(parent, false)) value_ = received(parent, piece_.size());
}

void GroupProtocol::Round::answer(const Edge& child) {
  send(child, crosses(child, false) ? value_ : Bytes());
}

void GroupProtocol::Round::cross(Edge& top) {
  if (reduces() && header_.call.bytes > std::min(group_.piece_bytes_, kLongBytes)) {
    return combine_halves(top);
  }
  if (reduction_.repeatable != nullptr && piece_.size() <= kMostRepeatedBytes) {
    header_.rounding = rounding_of_cpu();
  }
  if (is_below(top) || header_.rounding != 0) return combine_at_both_ends(top);
  gather(top);
  answer(top);
}

/// Unless both ends have offered to combine, and round alike, the root's result counts.
void GroupProtocol::Round::combine_at_both_ends(Edge& top) {
  const bool is_root = !is_below(top);
  ++top.step;
  send(top, crosses(top, true) ? value_ : Bytes());
  if (!receive(top)) return;
  if (!is_root && theirs_.rounding == 0) {
    if (crosses(top, false)) value_ = received(top, piece_.size());
    return;
  }
  const bool round_alike = theirs_.rounding == header_.rounding;
  if (is_root || round_alike) {
    fold(top, reduction_.repeatable, piece_, value_.data(), received(top, piece_.size()).data());
    value_ = piece_;
  }
  if (round_alike) return;
  ++top.step;
  send(top, is_root ? value_ : Bytes());
  if (receive(top) && !is_root) value_ = received(top, piece_.size());
}

void GroupProtocol::Round::combine_halves(Edge& top) {
  const std::size_t middle = piece_.size() / element_bytes_ / 2 * element_bytes_;
  const auto half = [&](Bytes whole, bool own) {
    return own == is_below(top) ? whole.subspan(middle) : whole.first(middle);
  };
  ++top.step;
  send(top, half(value_, false));
  if (!receive(top)) return;
  const bool may_throw = reduction_.repeatable == nullptr;
  const Bytes mine = half(may_throw ? total_ : piece_, true);
  const Bytes theirs = half(piece_, false);
  const std::byte* own = half(std::exchange(value_, piece_), true).data();
  if (group_.fetches_results_) {
    const RemoteSpan<std::byte> result = top.piece_there(theirs.size());
    fold_and_leave(top, mine, own);
    ++top.step;
    send(top, {});
    if (receive(top)) node_.read(theirs, result);
  } else {
    fold(top, reduction_.combine, mine, own, received(top, mine.size()).data());
    ++top.step;
    send(top, mine);
    if (receive(top)) copy_piece(received(top, theirs.size()), theirs.data());
  }
  if (is_ok()) copy_piece(mine, half(piece_, true).data());
}

/// Folds, and leaves a copy of the result where the operand came, for the peer to get. On shm each
/// cache line then carries data both ways, and is still in the nearest cache when it is
/// overwritten.
void GroupProtocol::Round::fold_and_leave(const Edge& top, Bytes to, const std::byte* own) {
  const std::byte* other = received(top, to.size()).data();
  std::byte* const mailbox = in_place(top.piece_here(to.size()));
  const std::size_t stride = std::max<std::size_t>(kRunBytes / element_bytes_, 1) * element_bytes_;
  for (std::size_t at = 0; at < to.size() && is_ok(); at += stride) {
    const Bytes run = to.subspan(at, std::min(stride, to.size() - at));
    fold(top, reduction_.combine, run, own + at, other + at);
    if (mailbox != nullptr) copy_piece(run, mailbox + at);
  }
  if (mailbox == nullptr) top.piece_here(to.size()).store(to);
}

void GroupProtocol::Round::send(const Edge& edge, Bytes piece) {
  if (!is_ok()) piece = {};
  if (piece.size() <= header_.short_piece.size()) {
    copy_piece(std::exchange(piece, {}), header_.short_piece.data());
  }
  group_.tree_.send(edge, std::as_bytes(std::span(&header_, 1)), piece);
}

/// False if there is a fault, here or there.
bool GroupProtocol::Round::receive(const Edge& edge) {
  group_.tree_.receive(edge, std::as_writable_bytes(std::span(&theirs_, 1)));
  if (!is_ok()) return false;
  if (theirs_.fault != Fault::kNone) {
    header_ = theirs_;
  } else if (theirs_.call != header_.call) {
    note_fault(Fault::kCallsDiffer, edge);
  }
  return is_ok();
}

/// The piece of the last message. It lasts as long as its mailbox does, or until the next call.
GroupProtocol::Round::Bytes GroupProtocol::Round::received(const Edge& edge, std::size_t size) {
  if (size <= theirs_.short_piece.size()) {
    copy_piece(Bytes(theirs_.short_piece).first(size), operand_.data());
  } else if (std::byte* bytes = in_place(edge.piece_here(size))) {
    return {bytes, size};
  } else {
    edge.piece_here(size).load(operand_.first(size));
  }
  return operand_.first(size);
}

/// Combines `own` with the `other` that `edge` has brought. The round goes on if the operation
/// throws, or the others would wait for ever.
void GroupProtocol::Round::fold(const Edge& edge, Reduction::Combine combine, Bytes to,
                                const std::byte* own, const std::byte* other) {
  if (is_below(edge)) std::swap(own, other);
  try {
    combine(reduction_.operation, to, own, other);
  } catch (...) {
    thrown_ = std::current_exception();
    note_fault(Fault::kOperationThrew, edge);
  }
}

void GroupProtocol::Round::note_fault(Fault fault, const Edge& edge) {
  header_.fault = fault;
  header_.finder = node_.rank();
  header_.other = edge.peer;
}

}  // namespace farside::detail
