// The general path of every put, get and atomic: it checks the arguments, counts the operation and
// posts it to the thread's endpoint. The inline path for shm is in farside/detail/node_inline.hpp.

#include <fmt/core.h>

#include "base/words.hpp"
#include "core/backend.hpp"
#include "core/lane.hpp"
#include "core/misuse.hpp"
#include "core/registration.hpp"
#include "fabric/word_queue.hpp"
#include "farside/node.hpp"

namespace farside {
namespace {

using core::Lane;
using detail::Address;
using detail::Place;
using fabric::Target;

Rank rank_of(Address address) { return static_cast<Rank>(address >> detail::kRankShift); }

/// Another thread replaces the key when the window grows.
std::uint32_t key_of(const core::Window& window) {
  return __atomic_load_n(&window.key, __ATOMIC_RELAXED);
}

Target target_in(const core::Window& window, Address address) {
  return {window.translate(address), key_of(window), rank_of(address)};
}

/// For an address that no window in the lane's table covers. It may still be valid: the table may
/// be old, the window may open or grow on first use, or an operation of no bytes may start at the
/// region's end.
[[gnu::noinline]] Target resolve_slowly(Lane& lane, Address address, std::size_t size,
                                        Where where) {
  if (address == 0) core::misuse(where, "this Remote is null; take one from a region");
  core::check_rank(*lane.node, rank_of(address), where);
  const std::optional<core::Window> window = lane.node->backend().find_window(lane, address, size);
  const std::uint64_t offset = window ? window->offset_of(address) : 0;
  if (window && offset <= window->size && size <= window->size - offset)
    return target_in(*window, address);

  lane.node->backend().check_health({rank_of(address)});  // a failed node's windows are closed
  if (window) {
    core::out_of_range(where, fmt::format("{} bytes from byte {} are out of range for their region "
                                          "on rank {}; use only the {} that it has",
                                          size, offset, rank_of(address), window->size));
  }
  core::out_of_range(
      where, fmt::format("remote address {:#x} is out of range: its region has been destroyed, or "
                         "was never built here; use a Remote into a region that this node holds",
                         address));
}

[[gnu::always_inline]] inline Target resolve(Lane& lane, Address address, std::size_t size,
                                             Where where) {
  if (address >> detail::kRankShift < lane.windows.ranks) [[likely]] {
    const core::Window& window = lane.windows.at(address);
    if (window.covers(address, size)) [[likely]] {
      return target_in(window, address);
    }
  }
  return resolve_slowly(lane, address, size, where);
}

/// Call it after an operation that returns data. If the target has failed meanwhile, the data may
/// not have come from its memory, so this throws.
void check_target_alive(const Lane& lane, Address address) {
  std::atomic_signal_fence(std::memory_order_seq_cst);  // keeps the check after the operation
  if (lane.windows.at(address).reach() == 0) [[unlikely]] {
    lane.node->backend().check_health({rank_of(address)});
  }
}

/// Wakes the sleepers of `rank`, in case this thread's CPU has just carried out a write there.
template <class... Written>
void wake(const Lane& lane, Rank rank, Written... word) {
  detail::wake(lane.windows.sleepers_of(static_cast<std::size_t>(rank)), word...);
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

Target start_atomic(Lane& lane, Remote<Word> at, fabric::Atomic operation, Where where) {
  detail::check_aligned(at.pack(), sizeof(Word));
  const Target target = resolve(lane, at.pack(), sizeof(Word), where);
  traffic(lane, target.rank).atomics.add();
  if (operation.kind == fabric::Atomic::Kind::kFetchAdd) detail::this_thread.changed = true;
  return target;
}

Work posted(const Lane& lane, Target target, fabric::Ticket ticket) {
  return lane.work(ticket, fabric::mask_of(target.rank));
}

/// Posts a put that has been checked and counted, and lets the next ones use its peer's queue.
[[gnu::always_inline]] inline Work send_word(Lane& lane, Target target, Word value) {
  const Work work = posted(lane, target, lane.endpoint->put_word(target, value));
  const auto rank = static_cast<std::size_t>(target.rank);
  detail::Sleepers& sleepers = lane.windows.sleepers_of(rank);
  detail::wake(sleepers, value);
  if (fabric::WordQueue* queue = lane.endpoint->word_queue(target.rank)) {
    queue->caller() = {&lane.traffic[rank], &sleepers, work.receipt()};
    lane.word_queues[rank] = queue;
  }
  return work;
}

[[gnu::noinline]] Work post_word(const Node& node, Address to, Word value, Where where) {
  const auto [in_call, lane] = core::Entry(node, where);
  detail::check_aligned(to, sizeof(Word));
  return send_word(lane, start_put(lane, to, sizeof value, where), value);
}

/// Takes over the put that the NIC has just refused on `queue`.
[[gnu::noinline]] Work resend_word(Lane& lane, const fabric::WordQueue& queue) {
  const core::InCall in_call;
  lane.is_putting.store(false, std::memory_order_release);
  return send_word(lane, queue.last_target(), queue.last_word());
}

[[gnu::noinline]] Work post_value(const Node& node, Address to, const void* from, std::size_t size,
                                  Where where) {
  const auto [in_call, lane] = core::Entry(node, where);
  const Target target = start_put(lane, to, size, where);
  const fabric::Ticket ticket = lane.endpoint->put_value(target, from, size);
  wake(lane, target.rank);
  return posted(lane, target, ticket);
}

Work post_atomic(const Node& node, Place old, Remote<Word> at, fabric::Atomic operation,
                 Where where) {
  const auto [in_call, lane] = core::Entry(node, where);
  old = core::in_fabric(old, sizeof(Word), where);
  const Target target = start_atomic(lane, at, operation, where);
  const fabric::Ticket ticket = lane.endpoint->atomic(old, target, operation);
  wake(lane, target.rank);
  wake(lane, node.rank());
  check_target_alive(lane, at.pack());
  return posted(lane, target, ticket);
}

Word atomic_now(const Node& node, Remote<Word> at, fabric::Atomic operation, Where where) {
  const auto [in_call, lane] = core::Entry(node, where);
  const Word old = lane.endpoint->atomic_now(start_atomic(lane, at, operation, where), operation);
  if (operation.kind == fabric::Atomic::Kind::kFetchAdd || old == operation.operand)
    wake(lane, at.rank());
  check_target_alive(lane, at.pack());
  return old;
}

}  // namespace

void Node::check_signal(Rank data, Remote<Word> signal, Where where) const {
  const auto [in_call, lane] = core::Entry(*this, where);
  detail::check_aligned(signal.pack(), sizeof(Word));
  if (resolve(lane, signal.pack(), sizeof(Word), where).rank == data) return;
  core::misuse(where, fmt::format("the data goes to rank {} and the signal to rank {}; use one "
                                  "node for both, since only one queue pair keeps an order",
                                  data, signal.rank()));
}

/// This is the commonest operation on a NIC, so every rare case is left to `post_word`.
Work Node::put_word(Address to, Word value, Where where) {
  Lane* lane = core::current_lane;
  if (lane == nullptr) [[unlikely]] {
    return post_word(*this, to, value, where);
  }
  lane->is_putting.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // as in `InCall`
  const std::size_t rank = to >> detail::kRankShift;
  if (lane->open_to.load(std::memory_order_relaxed) == this && rank < lane->windows.ranks &&
      lane->word_queues[rank]->is_open()) [[likely]] {
    fabric::WordQueue& queue = *lane->word_queues[rank];
    core::Traffic& counts = *queue.caller().traffic;
    const core::Window& window = lane->windows.in(counts.row, to);
    const Word words = __atomic_load_n(&window.words, __ATOMIC_ACQUIRE);
    if (const Word index = window.word_of(to); index < words) [[likely]] {
      counts.word_puts.add();
      detail::this_thread.changed = true;
      if (!queue.put(window.base + index * sizeof(Word), key_of(window), value)) [[unlikely]] {
        return resend_word(*core::current_lane, queue);
      }
      core::current_lane->is_putting.store(false, std::memory_order_release);
      detail::wake(*queue.caller().sleepers, queue.last_word());
      return Work(queue.caller().receipt);
    }
  }
  lane->is_putting.store(false, std::memory_order_release);
  return post_word(*this, to, value, where);
}

Work Node::put_value(Address to, const void* from, std::size_t size, Where where) {
  // On shm, the general path costs a short put more than its copy does.
  const auto [words, sleepers, counts] =
      base::is_few_words(to, size) ? detail::direct_word(this, to) : detail::DirectWord();
  if (words == nullptr || !detail::this_thread.windows.at(to).covers(to, size)) {
    return post_value(*this, to, from, size, where);
  }
  base::copy_few_words(words, from, size);
  counts->other_puts.add();
  counts->other_bytes_put.add(size);
  detail::this_thread.changed = true;
  detail::after_nic_write(rank_of(to) == rank_);
  detail::wake(*sleepers);
  return Work({.owner = detail::this_thread.owner});
}

Work Node::put_bytes(Address to, Place from, std::size_t size, Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  from = core::in_fabric(from, size, where);
  const Target target = start_put(lane, to, size, where);
  const fabric::Ticket ticket = lane.endpoint->put(target, from, size);
  wake(lane, target.rank);
  return posted(lane, target, ticket);
}

Work Node::get_bytes(Place to, Address from, std::size_t size, Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  to = core::in_fabric(to, size, where);
  const Target target = start_get(lane, from, size, where);
  const fabric::Ticket ticket = lane.endpoint->get(to, target, size);
  wake(lane, rank_);
  check_target_alive(lane, from);
  return posted(lane, target, ticket);
}

Word Node::read_word(Address from, Where where) {
  detail::check_aligned(from, sizeof(Word));
  Word value = 0;
  read_bytes(&value, from, sizeof value, where);
  return value;
}

void Node::read_bytes(void* to, Address from, std::size_t size, Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  lane.endpoint->read(to, start_get(lane, from, size, where), size);
  check_target_alive(lane, from);
}

Work Node::fetch_add(Local<Word> old, Remote<Word> at, Word n, Where where) {
  return post_atomic(*this, old.place(), at, {fabric::Atomic::Kind::kFetchAdd, n, 0}, where);
}

Work Node::compare_swap(Local<Word> old, Remote<Word> at, Word expected, Word desired,
                        Where where) {
  return post_atomic(*this, old.place(), at,
                     {fabric::Atomic::Kind::kCompareSwap, expected, desired}, where);
}

Word Node::fetch_add_slowly(Remote<Word> at, Word n, Where where) {
  return atomic_now(*this, at, {fabric::Atomic::Kind::kFetchAdd, n, 0}, where);
}

Word Node::compare_swap(Remote<Word> at, Word expected, Word desired, Where where) {
  return atomic_now(*this, at, {fabric::Atomic::Kind::kCompareSwap, expected, desired}, where);
}

}  // namespace farside
