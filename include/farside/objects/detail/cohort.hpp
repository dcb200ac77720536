#pragma once

#include "farside/object.hpp"
#include "farside/region.hpp"

namespace farside::detail {

/// This node's side of an AsymmetricLock: the home's threads, or those of all other nodes.
///
/// A cohort is an MCS queue, whose tail is a word on the home. The home's cohort reaches that
/// node's words by CPU and the other by NIC, so no word gets both CPU and NIC atomics. The heads of
/// the two queues compete by Peterson's algorithm, in which a tail that is not empty is the flag.
class Cohort {
 public:
  /// How many handovers the budget had left, this one included. A thread's predecessor sends it.
  /// If it is 0, the thread heads the queue but does not have the lock.
  using Handovers = Word;

  Cohort(const Object& lock, Rank home, Where where);

  [[nodiscard]] bool is_home() const { return node_.rank() == home_; }

  /// Returns with the lock. The result is 0 unless a predecessor handed it over.
  Handovers enter();
  /// Takes the lock only if both queues are empty.
  bool try_enter();

  /// The thread behind the caller in the queue, or 0 if none has announced itself yet.
  [[nodiscard]] Word successor() const;
  /// Leaves the head of the queue. Unless `successor` is known, this starts with an atomic on the
  /// tail, and waits for it.
  void leave(Word successor, Handovers handovers);

 private:
  /// One thread's words, which its neighbours in the queue and its NIC write.
  struct alignas(64) Mailbox {
    Word successor;  ///< 0 between uses.
    Word grant;      ///< Handovers + 1, and 0 between uses.
    Word own_tail;   ///< This and the next receive the results in `arrive`.
    Word other_tail;
  };

  struct Tails {
    Word own;
    Word other;
  };

  /// Joins the queue if it is empty. Returns what its tail was, and then the other's.
  Tails arrive();
  Handovers enqueue_behind(Word last);
  [[nodiscard]] bool other_is_empty() const;
  void yield_to_other();

  [[nodiscard]] Word me() const;
  [[nodiscard]] Local<Word> mine(Word Mailbox::*word) const;
  void send(Word thread, Word Mailbox::*word, Word message);
  Word receive(Word Mailbox::*word);
  Word swap_tail(Word expected, Word desired);

  const Object& lock_;
  Node& node_;
  Rank home_;
  Region<Word> words_;
  Region<Mailbox> mailboxes_;
};

}  // namespace farside::detail
