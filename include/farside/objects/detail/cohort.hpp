#pragma once

#include "farside/object.hpp"
#include "farside/region.hpp"

namespace farside::detail {

/// This node's side of an AsymmetricLock: the home's threads, or those of all other nodes.
///
/// A cohort is an MCS queue, whose tail is a word on the home. The home's cohort reaches that
/// node's words by CPU and the other by NIC, so no word meets both kinds of atomic. The heads of
/// the two queues meet by Peterson's algorithm, in which a tail that is not empty is the flag.
class Cohort {
 public:
  /// What a thread's predecessor tells it: how many handovers the budget had left, this included.
  /// With none, the thread heads the queue but does not have the lock.
  using Handovers = Word;

  Cohort(const Object& lock, Rank home, Where where);

  [[nodiscard]] bool is_home() const { return node_.rank() == home_; }

  /// Returns with the lock. The result is 0 unless a predecessor handed it over.
  Handovers enter();
  /// Takes the lock only if both queues are empty.
  bool try_enter();

  /// The caller's successor if that has made itself known, or 0.
  [[nodiscard]] Word successor() const;
  /// Leaves the head of the queue. Unless `successor` is known, this starts with an atomic on the
  /// tail, and waits for it.
  void leave(Word successor, Handovers handovers);

 private:
  /// Where a thread hears from its neighbours in the queue, and from its NIC.
  struct alignas(64) Mailbox {
    Word successor;  ///< 0 between uses.
    Word grant;      ///< Handovers + 1, and 0 between uses.
    Word own_tail;
    Word rival_tail;
  };

  struct Tails {
    Word own;
    Word rival;
  };

  /// Joins the queue if it is empty. Returns what its tail was, and then the other's.
  Tails arrive();
  Handovers line_up_behind(Word last);
  [[nodiscard]] bool rival_is_absent() const;
  void yield_to_rival();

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
