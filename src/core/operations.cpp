// The general path: check, count, hand to the endpoint.

#include <fmt/core.h>

#include "base/words.hpp"
#include "core/host.hpp"
#include "core/lane.hpp"
#include "core/misuse.hpp"
#include "farside/node.hpp"

namespace farside {
namespace {

using core::Lane;
using detail::Address;
using detail::Place;
using fabric::Atomic;
using fabric::Target;

Rank rank_of(Address address) { return static_cast<Rank>(address >> detail::kRankShift); }

std::uint64_t offset_of(Address address) {
  return address & ((Address{1} << detail::kOffsetBits) - 1);
}

[[noreturn]] void throw_bad_address(const Lane& lane, Address address, std::size_t size,
                                    Where where) {
  if (address == 0) core::misuse(where, "this Remote is null; take one from a region");
  core::check_rank(*lane.node, rank_of(address), where);
  lane.node->host().check_health({rank_of(address)});  // a failed node's windows are empty
  core::out_of_range(where,
                     fmt::format("{} bytes at remote address {:#x} are out of range; use a Remote "
                                 "into a region that this node holds",
                                 size, address));
}

[[gnu::always_inline]] inline Target resolve(const Lane& lane, Address address, std::size_t size,
                                             Where where) {
  const std::size_t index = address >> detail::kOffsetBits;
  const std::uint64_t offset = offset_of(address);
  if (index >= lane.windows.size() || offset + size > lane.windows[index].reach() || address == 0)
      [[unlikely]] {
    throw_bad_address(lane, address, size, where);
  }
  const core::Window& window = lane.windows[index];
  return {.address = window.base + offset, .key = window.key, .rank = rank_of(address)};
}

/// Follows an operation that brings something back. If its target has failed meanwhile, that may
/// not have come from the target's memory.
void check_source(const Lane& lane, Address address) {
  std::atomic_signal_fence(std::memory_order_seq_cst);  // the look stays behind the operation
  if (lane.windows[address >> detail::kOffsetBits].reach() == 0) [[unlikely]] {
    lane.node->host().check_health({rank_of(address)});
  }
}

void check_local(Place place, std::size_t size, Where where) {
  if (place.address == nullptr && size != 0) [[unlikely]] {
    core::misuse(where, "this Local is null; take one from a region or a buffer");
  }
}

core::Traffic& traffic(Lane& lane, Rank peer) {
  return lane.traffic[static_cast<std::size_t>(peer)];
}

[[gnu::always_inline]] inline Target start_put(Lane& lane, Address to, std::size_t size,
                                               Where where) {
  const Target target = resolve(lane, to, size, where);
  core::Traffic& counts = traffic(lane, target.rank);
  if (size == sizeof(Word)) {
    counts.word_puts.add();
  } else {
    counts.other_puts.add();
    counts.other_bytes_put.add(size);
  }
  detail::this_thread.changed = true;
  return target;
}

Target start_get(Lane& lane, Address from, std::size_t size, Where where) {
  const Target target = resolve(lane, from, size, where);
  traffic(lane, target.rank).other_gets.add();
  traffic(lane, target.rank).other_bytes_got.add(size);
  return target;
}

void check_word_aligned(Address address) {
  if (address % sizeof(Word) != 0) [[unlikely]] {
    detail::throw_misaligned(address, sizeof(Word));
  }
}

Target start_atomic(Lane& lane, Remote<Word> at, Atomic operation, Where where) {
  check_word_aligned(at.pack());
  const Target target = resolve(lane, at.pack(), sizeof(Word), where);
  traffic(lane, target.rank).atomics.add();
  if (operation.kind == Atomic::Kind::kFetchAdd) detail::this_thread.changed = true;
  return target;
}

Work posted(const Lane& lane, Target target, fabric::Ticket ticket) {
  return lane.work(ticket, fabric::mask_of(target.rank));
}

[[gnu::always_inline]] inline Work post_word(Lane& lane, Address to, Word value, Where where) {
  check_word_aligned(to);
  const Target target = start_put(lane, to, sizeof value, where);
  return posted(lane, target, lane.endpoint->put_word(target, value));
}

[[gnu::noinline]] Work post_word_slowly(const Node& node, Address to, Word value, Where where) {
  return post_word(core::enter_slowly(node, where), to, value, where);
}

[[gnu::noinline]] Work post_value(const Node& node, Address to, const void* from, std::size_t size,
                                  Where where) {
  Lane& lane = core::enter(node, where);
  const Target target = start_put(lane, to, size, where);
  return posted(lane, target, lane.endpoint->put_value(target, from, size));
}

Work post_atomic(Lane& lane, Place old, Remote<Word> at, Atomic operation, Where where) {
  check_local(old, sizeof(Word), where);
  const Target target = start_atomic(lane, at, operation, where);
  const fabric::Ticket ticket = lane.endpoint->atomic(old, target, operation);
  check_source(lane, at.pack());
  return posted(lane, target, ticket);
}

Word atomic_now(Lane& lane, Remote<Word> at, Atomic operation, Where where) {
  const Word old = lane.endpoint->atomic_now(start_atomic(lane, at, operation, where), operation);
  check_source(lane, at.pack());
  return old;
}

}  // namespace

Work Node::put_word(Address to, Word value, Where where) {
  // With the rare case in a call of its own, the usual one has no registers to save.
  Lane* lane = core::open_lane(*this);
  return lane != nullptr ? post_word(*lane, to, value, where)
                         : post_word_slowly(*this, to, value, where);
}

Work Node::put_value(Address to, const void* from, std::size_t size, Where where) {
  // On shm, the general path costs a short put more than its copy does.
  Word* words = base::is_few_words(to, size) ? detail::direct_word(this, to) : nullptr;
  if (words == nullptr ||
      offset_of(to) + size > detail::this_thread.windows[to >> detail::kOffsetBits].reach()) {
    return post_value(*this, to, from, size, where);
  }
  base::copy_few_words(words, from, size);
  core::Traffic& counts = detail::this_thread.traffic[rank_of(to)];
  counts.other_puts.add();
  counts.other_bytes_put.add(size);
  detail::this_thread.changed = true;
  detail::after_nic_write(rank_of(to) == rank_);
  return Work({.owner = detail::this_thread.owner});
}

Work Node::put_bytes(Address to, Place from, std::size_t size, Where where) {
  Lane& lane = core::enter(*this, where);
  check_local(from, size, where);
  const Target target = start_put(lane, to, size, where);
  return posted(lane, target, lane.endpoint->put(target, from, size));
}

Work Node::get_bytes(Place to, Address from, std::size_t size, Where where) {
  Lane& lane = core::enter(*this, where);
  check_local(to, size, where);
  const Target target = start_get(lane, from, size, where);
  const fabric::Ticket ticket = lane.endpoint->get(to, target, size);
  check_source(lane, from);
  return posted(lane, target, ticket);
}

Word Node::read_word(Address from, Where where) {
  check_word_aligned(from);
  Word value = 0;
  read_bytes(&value, from, sizeof value, where);
  return value;
}

void Node::read_bytes(void* to, Address from, std::size_t size, Where where) {
  Lane& lane = core::enter(*this, where);
  lane.endpoint->read(to, start_get(lane, from, size, where), size);
  check_source(lane, from);
}

Work Node::fetch_add(Local<Word> old, Remote<Word> at, Word n, Where where) {
  return post_atomic(core::enter(*this, where), old.place(), at, {Atomic::Kind::kFetchAdd, n, 0},
                     where);
}

Work Node::compare_swap(Local<Word> old, Remote<Word> at, Word expected, Word desired,
                        Where where) {
  return post_atomic(core::enter(*this, where), old.place(), at,
                     {Atomic::Kind::kCompareSwap, expected, desired}, where);
}

Word Node::add_now(Remote<Word> at, Word n, Where where) {
  return atomic_now(core::enter(*this, where), at, {Atomic::Kind::kFetchAdd, n, 0}, where);
}

Word Node::compare_swap(Remote<Word> at, Word expected, Word desired, Where where) {
  return atomic_now(core::enter(*this, where), at, {Atomic::Kind::kCompareSwap, expected, desired},
                    where);
}

}  // namespace farside
