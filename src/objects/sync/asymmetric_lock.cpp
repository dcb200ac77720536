// The algorithm is ALock, by Baran, Nelson-Slivon, Tseng and Palmieri (SPAA 2024).

#include "farside/objects/asymmetric_lock.hpp"

#include <fmt/core.h>

#include <array>

#include "farside/error.hpp"
#include "farside/objects/detail/arguments.hpp"
#include "farside/objects/detail/failures.hpp"
#include "farside/spec/library.hpp"

namespace farside {
namespace detail {
namespace {

// The words on the home. Peterson's victim is the cohort that yielded last, and so waits. It lies
// beside the home's tail so that one get reads both.
constexpr std::size_t kHomeTail = 0;
constexpr std::size_t kVictim = 1;
constexpr std::size_t kRemoteTail = 2;
constexpr std::size_t kCohortWords = 3;

constexpr Word kNoThread = 0;
constexpr Word kHomeYields = 1;
constexpr Word kRemoteYields = 2;

}  // namespace

Cohort::Cohort(const Object& lock, Rank home, Where where)
    : lock_(lock),
      node_(lock.node()),
      home_(checked_participant(lock, "home", home)),
      words_(lock, "cohorts", kCohortWords, {.hosts = {home}}, where),
      mailboxes_(lock, "mailboxes", static_cast<std::size_t>(node_.max_threads()), {}, where) {}

// A head that finds the other queue empty has the lock: the other cohort, if it comes later, sees
// this queue's tail and yields.
Cohort::Handovers Cohort::enter() {
  const Tails tails = arrive();
  if (tails.own == kNoThread) {
    if (tails.other != kNoThread) yield_to_other();
    return 0;
  }
  const Handovers handovers = enqueue_behind(tails.own);
  if (handovers == 0 && !other_is_empty()) yield_to_other();
  return handovers;
}

bool Cohort::try_enter() {
  if (!other_is_empty()) return false;  // or repeated attempts could keep the other cohort out
  const Tails tails = arrive();
  if (tails.own != kNoThread) return false;
  if (tails.other != kNoThread) leave(successor(), 0);
  return tails.other == kNoThread;
}

Word Cohort::successor() const { return mine(&Mailbox::successor).load() / Sleepers::kValues; }

void Cohort::leave(Word successor, Handovers handovers) {
  if (successor == kNoThread && swap_tail(me(), kNoThread) == me()) return;
  send(receive(&Mailbox::successor), &Mailbox::grant, handovers + 1);
}

/// Off the home, the get follows the atomic on one queue pair, and so cannot overtake it.
Cohort::Tails Cohort::arrive() {
  if (is_home()) return {swap_tail(kNoThread, me()), words_.local(kRemoteTail).load()};

  const Local<Word> own = mine(&Mailbox::own_tail);
  const Local<Word> other = mine(&Mailbox::other_tail);
  const Batch one_doorbell(node_);
  Work both = node_.compare_swap(own, words_.on(home_, kRemoteTail), kNoThread, me());
  both |= node_.get(other, words_.on(home_, kHomeTail));
  node_.wait(both);
  return {own.load(), other.load()};
}

/// Returns at the head of the queue. A NIC has no exchange, so this repeats a compare-swap.
Cohort::Handovers Cohort::enqueue_behind(Word last) {
  const Word self = me();
  for (Word seen = swap_tail(last, self); seen != last; seen = swap_tail(last, self)) last = seen;
  if (last == kNoThread) return 0;

  send(last, &Mailbox::successor, self);
  return receive(&Mailbox::grant) - 1;
}

bool Cohort::other_is_empty() const {
  return kNoThread ==
         (is_home() ? words_.local(kRemoteTail).load() : node_.read(words_.on(home_, kHomeTail)));
}

void Cohort::yield_to_other() {
  if (is_home()) {
    const Local<Word> victim = words_.local(kVictim);
    victim.store(kHomeYields);
    node_.memory_fence();  // or the store lands after we enter, and lets the other cohort in
    node_.await_write([&] { return other_is_empty() || victim.load() != kHomeYields; },
                      lock_.participants());
  } else {
    node_.put(words_.on(home_, kVictim), kRemoteYields);  // the gets follow it on one queue pair
    const auto our_turn = [&] {
      std::array<Word, 2> seen = {};
      node_.read(std::span<Word>(seen), words_.span_on(home_).subspan(0, seen.size()));
      return seen[kHomeTail] == kNoThread || seen[kVictim] != kRemoteYields;
    };
    node_.await_write(our_turn, lock_.participants());
  }
}

/// Threads are numbered from 1, node by node.
Word Cohort::me() const {
  return static_cast<Word>(node_.rank()) * mailboxes_.size() +
         static_cast<Word>(node_.thread_index()) + 1;
}

Local<Word> Cohort::mine(Word Mailbox::*word) const {
  return mailboxes_.local(static_cast<std::size_t>(node_.thread_index())).member(word);
}

/// A write wakes the threads that await its low bits, so the receiver's index goes in those bits.
void Cohort::send(Word thread, Word Mailbox::*word, Word message) {
  const auto rank = static_cast<Rank>((thread - 1) / mailboxes_.size());
  const std::size_t index = (thread - 1) % mailboxes_.size();
  const Word value = message * Sleepers::kValues + index;
  if (rank == node_.rank()) {
    mailboxes_.local(index).member(word).store(value);
  } else {
    node_.put(mailboxes_.on(rank, index).member(word), value);
  }
}

Word Cohort::receive(Word Mailbox::*word) {
  const Local<Word> box = mine(word);
  Word value = 0;
  node_.await_trigger(
      {Trigger::Kind::kValue, node_.rank(), static_cast<Word>(node_.thread_index())},
      [&] {
        value = box.load();
        return value != 0;
      },
      lock_.participants());
  box.store(0);
  return value / Sleepers::kValues;
}

Word Cohort::swap_tail(Word expected, Word desired) {
  return is_home() ? words_.local(kHomeTail).compare_swap(expected, desired)
                   : node_.compare_swap(words_.on(home_, kRemoteTail), expected, desired);
}

}  // namespace detail

namespace {

std::string asymmetric_kind(std::string_view name, const LockOptions& options) {
  if (options.local_budget < 1 || options.remote_budget < 1) {
    throw UsageError(
        fmt::format("lock \"{}\" has local_budget {} and remote_budget {}; make both at least 1",
                    name, options.local_budget, options.remote_budget));
  }
  return fmt::format("AsymmetricLock(home={}, local_budget={}, remote_budget={}, strong={:d})",
                     options.home, options.local_budget, options.remote_budget, options.strong);
}

}  // namespace

AsymmetricLock::AsymmetricLock(Node& node, std::string_view name, const LockOptions& options,
                               Where where)
    : object_(node, name, asymmetric_kind(name, options), options.participants, where),
      home_(options.home),
      strong_(options.strong),
      budget_(
          static_cast<Word>(node.rank() == home_ ? options.local_budget : options.remote_budget)),
      calls_(object_, spec::asymmetric_lock),
      cohort_(object_, home_, where) {}

void AsymmetricLock::lock(Where where) {
  calls_.lock(where, [&](detail::ThreadLockState& state) {
    const Word handovers = cohort_.enter();
    state.handovers = handovers == 0 ? budget_ : handovers - 1;
  });
}

bool AsymmetricLock::try_lock(Where where) {
  // Even a failed try may change something, so an `await` must refuse the specification's too.
  if (object_.abstract_identity() != 0) detail::this_thread.changed = true;
  return calls_.try_lock(where, [&](detail::ThreadLockState& state) {
    state.handovers = budget_;
    return cohort_.try_enter();
  });
}

void AsymmetricLock::unlock(Where where) noexcept {
  Node& node = object_.node();
  calls_.unlock(where, [&](const detail::ThreadLockState& state) {
    const Word successor = cohort_.successor();
    if (strong_) {
      detail::fence_live_peers(node);  // or the release overtakes gets, and puts to other nodes
    } else if (cohort_.is_home() || successor != 0) {
      node.global_fence(home_);  // or a release by another path overtakes all sent to the home
    } else {
      node.remote_fence(home_);  // or the atomic on the tail overtakes gets from the home
    }
    cohort_.leave(successor, state.handovers);
  });
}

}  // namespace farside
