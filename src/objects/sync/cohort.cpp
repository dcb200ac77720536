#include "farside/objects/detail/cohort.hpp"

#include <array>

#include "farside/objects/detail/roles.hpp"

namespace farside::detail {
namespace {

// The words on the home. The first two are neighbours so that one get reads both.
constexpr std::size_t kHomeTail = 0;
constexpr std::size_t kVictim = 1;
constexpr std::size_t kAwayTail = 2;
constexpr std::size_t kCohortWords = 3;

constexpr Word kNoThread = 0;
constexpr Word kHomeYields = 1;
constexpr Word kAwayYields = 2;

}  // namespace

Cohort::Cohort(const Object& lock, Rank home, Where where)
    : lock_(lock),
      node_(lock.node()),
      home_(participant(lock, "home", home)),
      words_(lock, "cohorts", kCohortWords, {.hosts = {home}}, where),
      mailboxes_(lock, "mailboxes", static_cast<std::size_t>(node_.max_threads()), {}, where) {}

// A head that finds the other queue empty has the lock: a rival that comes later sees this queue's
// tail, and yields.
Cohort::Handovers Cohort::enter() {
  const Tails tails = arrive();
  if (tails.own == kNoThread) {
    if (tails.rival != kNoThread) yield_to_rival();
    return 0;
  }
  const Handovers handovers = line_up_behind(tails.own);
  if (handovers == 0 && !rival_is_absent()) yield_to_rival();
  return handovers;
}

bool Cohort::try_enter() {
  if (!rival_is_absent()) return false;  // or repeated attempts could keep a waiting rival out
  const Tails tails = arrive();
  if (tails.own != kNoThread) return false;
  if (tails.rival != kNoThread) leave(successor(), 0);
  return tails.rival == kNoThread;
}

Word Cohort::successor() const { return mine(&Mailbox::successor).load() / Sleepers::kValues; }

void Cohort::leave(Word successor, Handovers handovers) {
  if (successor == kNoThread && swap_tail(me(), kNoThread) == me()) return;
  send(receive(&Mailbox::successor), &Mailbox::grant, handovers + 1);
}

Cohort::Tails Cohort::arrive() {
  if (is_home()) return {swap_tail(kNoThread, me()), words_.local(kAwayTail).load()};

  const Local<Word> own = mine(&Mailbox::own_tail);
  const Local<Word> rival = mine(&Mailbox::rival_tail);
  const Batch one_doorbell(node_);
  Work both = node_.compare_swap(own, words_.on(home_, kAwayTail), kNoThread, me());
  both |= node_.get(rival, words_.on(home_, kHomeTail));
  node_.wait(both);
  return {own.load(), rival.load()};
}

/// Returns at the head of the queue. A NIC has no exchange, so this guesses the tail until it is
/// right.
Cohort::Handovers Cohort::line_up_behind(Word last) {
  const Word self = me();
  for (Word seen = swap_tail(last, self); seen != last; seen = swap_tail(last, self)) last = seen;
  if (last == kNoThread) return 0;

  send(last, &Mailbox::successor, self);
  return receive(&Mailbox::grant) - 1;
}

bool Cohort::rival_is_absent() const {
  return kNoThread ==
         (is_home() ? words_.local(kAwayTail).load() : node_.read(words_.on(home_, kHomeTail)));
}

void Cohort::yield_to_rival() {
  if (is_home()) {
    const Local<Word> victim = words_.local(kVictim);
    victim.store(kHomeYields);
    node_.memory_fence();  // or the store lands after we enter, and lets a later rival in
    node_.await_write([&] { return rival_is_absent() || victim.load() != kHomeYields; },
                      lock_.participants());
  } else {
    node_.put(words_.on(home_, kVictim), kAwayYields);  // the gets follow it on one queue pair
    const auto our_turn = [&] {
      std::array<Word, 2> seen = {};
      node_.read(std::span<Word>(seen), words_.span_on(home_).subspan(0, seen.size()));
      return seen[kHomeTail] == kNoThread || seen[kVictim] != kAwayYields;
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

/// The low bits of the word are the receiver's index, so that no other thread wakes.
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
                   : node_.compare_swap(words_.on(home_, kAwayTail), expected, desired);
}

}  // namespace farside::detail
