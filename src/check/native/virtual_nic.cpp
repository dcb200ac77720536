// A virtual lane's NIC: posting, waiting and the fences.

#include <algorithm>
#include <cstring>

#include "check/native/omission.hpp"
#include "check/native/virtual_lane.hpp"

namespace farside::checker {

using fabric::Ticket;
using model::Instruction;
using model::Op;

namespace {

/// A ticket is 0 for nothing, one more than an operation's ordinal, or this plus a union's index.
constexpr Ticket kUnion = Ticket{1} << 32;

}  // namespace

/// Books the instruction that has just been issued.
Ticket VirtualLane::posted(Op op, Rank peer) {
  books_.pending.push_back({strand_.issued() - 1, peer});
  std::erase(books_.unflushed, peer);  // a get reads only after earlier writes have landed
  if (op != Op::kGet) books_.unflushed.push_back(peer);
  if (op == Op::kPut) note_change();
  return strand_.issued();
}

Ticket VirtualLane::put_copy(Target to, const void* from, std::size_t size, bool padded) {
  if (!is_modelled(to.address, size)) return 0;
  Instruction& put = strand_.issue(Op::kPut, "put");
  put.peer = to.rank;
  put.padded = padded;
  add_private(&Instruction::reads, to.address, size, from);
  add(&Instruction::writes, to.address, size);
  return posted(Op::kPut, to.rank);
}

Ticket VirtualLane::put_value(Target to, const void* from, std::size_t size) {
  return put_copy(to, from, size, true);
}

Ticket VirtualLane::put_word(Target to, Word value) {
  return put_copy(to, &value, sizeof value, false);
}

Ticket VirtualLane::put(Target to, Place from, std::size_t size) {
  if (!is_local(from, size) || !is_modelled(to.address, size)) return 0;
  strand_.issue(Op::kPut, "put").peer = to.rank;
  add(&Instruction::reads, address_of(from), size);
  add(&Instruction::writes, to.address, size);
  return posted(Op::kPut, to.rank);
}

Ticket VirtualLane::get(Place to, Target from, std::size_t size) {
  if (!is_local(to, size) || !is_modelled(from.address, size)) return 0;
  strand_.issue(Op::kGet, "get").peer = from.rank;
  add(&Instruction::reads, from.address, size);
  add(&Instruction::results, address_of(to), size);
  return posted(Op::kGet, from.rank);
}

void VirtualLane::read(void* to, Target from, std::size_t size) {
  if (size != 0) std::memset(to, 0, size);
  if (!is_modelled(from.address, size)) return;
  strand_.issue(Op::kGet, "read").peer = from.rank;
  add(&Instruction::reads, from.address, size);
  add_private(&Instruction::results, from.address, size);
  complete(posted(Op::kGet, from.rank), "read");

  std::size_t done = 0;
  Word digest = 0;
  for (const Word value : strand_.sync()) {
    const std::size_t piece = piece_size(from.address + done, size - done);
    std::memcpy(static_cast<std::byte*>(to) + done, &value, piece);
    done += piece;
    digest = mix(digest, value);
  }
  note_read(from.address, digest);
}

void VirtualLane::issue_atomic(Target at, fabric::Atomic operation) {
  Instruction& atomic = strand_.issue(Op::kAtomic, name_of(operation));
  spin_limit_ = kAtomicSpinLimit;
  atomic.peer = at.rank;
  atomic.update = update_of(operation);
  add(&Instruction::reads, at.address, sizeof(Word));
  add(&Instruction::writes, at.address, sizeof(Word));
}

Ticket VirtualLane::atomic(Place old, Target at, fabric::Atomic operation) {
  if (!is_local(old, sizeof(Word)) || !is_modelled(at.address, sizeof(Word))) return 0;
  issue_atomic(at, operation);
  add(&Instruction::results, address_of(old), sizeof(Word));
  return posted(Op::kAtomic, at.rank);
}

Word VirtualLane::atomic_now(Target at, fabric::Atomic operation) {
  if (!is_modelled(at.address, sizeof(Word))) return 0;
  issue_atomic(at, operation);
  add_private(&Instruction::results, 0, sizeof(Word));
  complete(posted(Op::kAtomic, at.rank), name_of(operation));
  const model::Update change = update_of(operation);
  const Word old = yielded(at.address, change.expected);
  if (change.writes(old)) {
    detail::this_thread.changed = true;
    if (change.apply(old) != old) note_change();
  }
  return old;
}

void VirtualLane::remote_fence(Rank peer) {
  if (Omission::covers(Ordering::kRemoteFence, where)) return;
  strand_.issue(Op::kRemoteFence, "remote_fence").peer = peer;
}

Ticket VirtualLane::both(Ticket a, Ticket b) {
  if (a == 0 || b == 0) return a | b;
  books_.unions.emplace_back(a, b);
  return kUnion + books_.unions.size() - 1;
}

/// Leaves in `collected_` the ticket's operations that have not been waited for.
void VirtualLane::collect(Ticket ticket) {
  collected_.clear();
  tickets_.assign(1, ticket);  // a heap: unions refer only to older ones, so repeats meet
  for (Ticket last = 0; !tickets_.empty();) {
    std::ranges::pop_heap(tickets_);
    const Ticket next = tickets_.back();
    tickets_.pop_back();
    if (next == 0 || next == std::exchange(last, next)) continue;
    if (next < kUnion) {
      const auto ordinal = static_cast<std::uint32_t>(next - 1);
      if (std::ranges::binary_search(books_.pending, ordinal, {}, &Pending::ordinal)) {
        collected_.push_back(ordinal);
      }
      continue;
    }
    const auto [a, b] = books_.unions.at(next - kUnion);
    for (const Ticket part : {a, b}) {
      tickets_.push_back(part);
      std::ranges::push_heap(tickets_);
    }
  }
}

bool VirtualLane::is_pending(Ticket ticket) {
  collect(ticket);
  return !collected_.empty();
}

void VirtualLane::complete(Ticket ticket, std::string_view function) {
  if (!is_pending(ticket)) return;
  strand_.issue(Op::kWait, function);
  for (const std::uint32_t ordinal : collected_) strand_.add_awaited(ordinal);
  std::erase_if(books_.pending, [&](Pending pending) {
    return std::ranges::binary_search(collected_, pending.ordinal, std::greater());
  });
}

bool VirtualLane::test(Ticket ticket, fabric::PeerMask peers) {
  const Work only = work(ticket, peers);
  return wait({&only, 1}, true).has_value();
}

/// Any of the works may be the first to be done. Giving up is the last choice, and is possible only
/// while none is known to be.
std::optional<std::size_t> VirtualLane::wait(std::span<const Work> works, bool may_give_up) {
  std::uint32_t candidates = 0;
  for (const Work& candidate : works) {
    if (!candidate) continue;
    ++candidates;
    may_give_up = may_give_up && is_pending(candidate.receipt().ticket);
  }
  const std::string_view function = may_give_up ? "test" : "wait";
  std::uint32_t skipped = choose(candidates + (may_give_up ? 1 : 0), function);
  for (std::size_t position = 0; position < works.size(); ++position) {
    if (!works[position] || skipped-- != 0) continue;
    if (Omission::covers(Ordering::kWait, where)) return position;
    complete(works[position].receipt().ticket, function);
    return position;
  }
  return std::nullopt;
}

/// As on a real NIC: a get follows the writes that none has followed yet.
Ticket VirtualLane::flush_to(std::optional<Rank> peer, std::string_view function) {
  for (std::size_t position = books_.unflushed.size(); position-- > 0;) {
    const Rank target = books_.unflushed[position];
    if (peer && target != *peer) continue;
    strand_.issue(Op::kGet, function).peer = target;
    add_private(&Instruction::reads, 0, sizeof(Word));
    add_private(&Instruction::results, 0, sizeof(Word));
    posted(Op::kGet, target);
  }
  Ticket all = 0;
  for (const Pending pending : books_.pending) {
    if (!peer || pending.peer == *peer) all = both(all, pending.ordinal + 1);
  }
  return all;
}

Ticket VirtualLane::flush_for_program(std::optional<Rank> peer, std::string_view function) {
  if (function == "flush" && Omission::covers(Ordering::kFlush, where)) return 0;
  for (Rank rank = 0; stage_.spells_out_fences && rank < node->size(); ++rank) {
    if (peer.value_or(rank) != rank) continue;
    std::erase(books_.unflushed, rank);
    books_.unflushed.push_back(rank);
  }
  return flush_to(peer, function);
}

void VirtualLane::drain(std::string_view function) {
  if (!books_.pending.empty() || !books_.unflushed.empty()) {
    complete(flush_to(std::nullopt, function), function);
  }
}

void VirtualLane::global_fence(std::optional<Rank> peer) {
  if (Omission::covers(Ordering::kGlobalFence, where)) return;
  complete(flush_for_program(peer, "global_fence"), "global_fence");
  if (books_.unfenced || stage_.spells_out_fences) issue_fence(Op::kFence, "global_fence");
}

}  // namespace farside::checker
