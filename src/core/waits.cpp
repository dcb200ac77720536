// Waiting for Work, and the fences.

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/backoff.hpp"
#include "core/backend.hpp"
#include "core/lane.hpp"
#include "core/live/thread_table.hpp"
#include "core/misuse.hpp"
#include "farside/detail/fences.hpp"
#include "farside/error.hpp"
#include "farside/node.hpp"

namespace farside {
namespace {

using core::Lane;
using Kind = core::Wait::Kind;

void check_owner(const Lane& lane, Work work, Where where) {
  if (work.receipt().owner != lane.owner && work.receipt().owner != 0) [[unlikely]] {
    core::misuse(where, "this Work is another thread's; wait for it on the thread that posted it");
  }
}

bool is_done(Lane& lane, Work work) {
  return work && lane.endpoint->test(work.receipt().ticket, work.receipt().peers);
}

[[gnu::cold]] core::Wait wait_for(Kind kind, std::span<const Work> works, Deadline deadline,
                                  Where where) {
  fabric::PeerMask peers = 0;
  for (const Work work : works) peers |= work.receipt().peers;
  return {
      .kind = kind, .where = where, .peers = peers, .has_deadline = deadline != Deadline::max()};
}

/// The NIC's own time-out bounds this wait: a dead connection throws.
std::optional<std::size_t> first_done(Lane& lane, std::span<const Work> works, Deadline deadline,
                                      Kind kind, Where where) {
  if (lane.simulator != nullptr) return lane.simulator->wait(works, deadline);
  std::optional<core::PublishedWait> waiting;
  for (base::Backoff backoff;; backoff.pause()) {
    for (std::size_t index = 0; index < works.size(); ++index) {
      if (is_done(lane, works[index])) return index;
    }
    if (deadline == Deadline::min()) return std::nullopt;  // a test need not read the clock
    if (deadline != Deadline::max() && Deadline::clock::now() >= deadline) return std::nullopt;
    if (backoff.sleeping() && !waiting) {
      waiting.emplace(static_cast<core::ThreadSlot&>(lane).status,
                      wait_for(kind, works, deadline, where));
    }
  }
}

bool done_by(Deadline deadline, Lane& lane, Work work, Kind kind, Where where) {
  return !work || first_done(lane, {&work, 1}, deadline, kind, where).has_value();
}

Work flush_one(Lane& lane, Rank peer) {
  return lane.work(lane.endpoint->flush(peer), fabric::mask_of(peer));
}

Work flush_all(Lane& lane) { return lane.work(lane.endpoint->flush_all(), fabric::kAllPeers); }

/// Waits for all that the thread has posted to nodes that have not failed.
void flush_live_peers(Lane& lane, Where where) {
  for (Ranks passed_over;;) {
    try {
      done_by(Deadline::max(), lane, flush_all(lane), Kind::kFence, where);
      return;
    } catch (const PeerError& error) {
      if (!std::ranges::binary_search(lane.node->failed_ranks(), error.rank())) throw;
      if (std::ranges::count(passed_over, error.rank()) != 0) throw;
      passed_over.push_back(error.rank());
      lane.endpoint->write_off(error.rank());
    }
  }
}

/// A point in a thread's history: its attachment, and how many operations that has posted.
using Mark = std::pair<std::uint32_t, std::uint64_t>;
thread_local Mark last_signals;

Mark mark_of(const Lane& lane) {
  std::uint64_t operations = 0;
  for (const core::Traffic& sent : lane.traffic) {
    operations += sent.word_puts.value() + sent.other_puts.value() + sent.reads();
  }
  return {lane.owner, operations};
}

}  // namespace

Work operator|(Work a, Work b) {
  const detail::Receipt x = a.receipt();
  const detail::Receipt y = b.receipt();
  if (x.owner == 0) return b;
  if (y.owner == 0) return a;
  Lane* simulated = (x.owner & core::kSimulated) != 0 ? core::current_lane : nullptr;
  if (x.owner != y.owner || (simulated != nullptr && simulated->owner != x.owner)) {
    throw UsageError("these Works are two threads'; each thread must wait for its own");
  }
  const fabric::Ticket ticket = simulated != nullptr
                                    ? simulated->simulator->both(x.ticket, y.ticket)
                                    : std::max(x.ticket, y.ticket);
  return Work({ticket, x.peers | y.peers, x.owner});
}

void Node::wait(Work work, Where where) { std::ignore = wait_until(Deadline::max(), work, where); }

bool Node::test(Work work, Where where) { return wait_until(Deadline::min(), work, where); }

bool Node::wait_until(Deadline deadline, Work work, Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  check_owner(lane, work, where);
  return done_by(deadline, lane, work, Kind::kWork, where);
}

std::size_t Node::wait_any(std::span<const Work> works, Where where) {
  return wait_any_until(Deadline::max(), works, where).value_or(0);
}

std::optional<std::size_t> Node::wait_any_until(Deadline deadline, std::span<const Work> works,
                                                Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  if (std::ranges::none_of(works, &Work::operator bool)) {
    core::misuse(where, "there is no Work to wait for; pass at least one");
  }
  for (const Work work : works) check_owner(lane, work, where);
  return first_done(lane, works, deadline, Kind::kWork, where);
}

void Node::memory_fence(Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  if (lane.simulator != nullptr) return lane.simulator->memory_fence();
  detail::fence();
}

void Node::remote_fence(Rank peer, Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  core::check_rank(*this, peer, where);
  backend_.check_health({peer});
  lane.endpoint->remote_fence(peer);
}

void Node::global_fence_slowly(Rank peer, Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  core::check_rank(*this, peer, where);
  if (lane.simulator != nullptr) return lane.simulator->global_fence(peer);
  done_by(Deadline::max(), lane, flush_one(lane, peer), Kind::kFence, where);
  backend_.check_health({peer});
  detail::fence();
}

void Node::global_fence_slowly(Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  if (lane.simulator != nullptr) return lane.simulator->global_fence(std::nullopt);
  flush_live_peers(lane, where);
  backend_.check_health({});
  detail::fence();
}

Work Node::flush(Rank peer, Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  core::check_rank(*this, peer, where);
  backend_.check_health({peer});
  return flush_one(lane, peer);
}

Work Node::flush(Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  backend_.check_health({});
  return flush_all(lane);
}

bool detail::fence_all_threads(const Node& node) { return node.backend().fence_all_threads(); }
bool detail::can_fence_all_threads(const Node& node) {
  return node.backend().can_fence_all_threads();
}

void detail::mark_signals_slowly(const Node& node) noexcept {
  if (const Lane* lane = core::open_lane(node)) last_signals = mark_of(*lane);
}

bool detail::has_only_signalled_slowly(const Node& node) noexcept {
  const Lane* lane = core::open_lane(node);  // null under the checker, whose lanes are never open
  return lane != nullptr && mark_of(*lane) == last_signals;
}

Batch::Batch(Node& node) : node_(node) {
  const auto [in_call, lane] = core::Entry(node, Where::current());
  if (lane.batches++ > 0) return;
  lane.batch_edges.add();
  node.backend().on_batch();
  lane.endpoint->set_batching(true);
}

Batch::~Batch() {
  node_.without_throwing([&] {
    const auto [in_call, lane] = core::Entry(node_, Where::current());
    if (--lane.batches > 0) return;
    lane.batch_edges.add();
    lane.endpoint->set_batching(false);
  });
}

}  // namespace farside
