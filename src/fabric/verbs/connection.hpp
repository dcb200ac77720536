#pragma once

// The sending end of one reliable connection.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "fabric/endpoint.hpp"
#include "fabric/verbs/queue_pair.hpp"
#include "fabric/word_queue.hpp"
#include "farside/detail/direct.hpp"

namespace farside::fabric::verbs {

/// This thread's later loads and stores come after the completions that it has seen. It is the
/// counterpart of `before_doorbell`.
inline void after_completion() {
#if defined(__x86_64__)
  std::atomic_signal_fence(std::memory_order_seq_cst);
#elif defined(__aarch64__)
  asm volatile("dmb oshld" ::: "memory");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// One thread's send queue to one peer, with a completion queue of its own. It decides which
/// requests are fenced, inline and signalled. Once connected it never blocks or throws: an error
/// breaks it for good. Requests are numbered in order, and a completion covers all up to its own.
///
/// Unless both ends place data in order, a write may be overtaken by a later write or read, and a
/// result by a later result. Two things hold even then: an atomic acts after all earlier writes,
/// and a fenced request starts after all earlier reads and atomics.
class Connection : public WordQueue {
 public:
  /// `domain` is the device's, or a `ThreadDomain` of it.
  Connection(Device& device, ibv_pd* domain, Rank peer);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  void connect(const Ask& ask);

  [[nodiscard]] Rank peer() const { return peer_; }
  [[nodiscard]] std::size_t max_message() const { return max_message_; }
  /// The NIC cuts a request into packets of this size, even in the middle of a word.
  [[nodiscard]] std::size_t packet_size() const { return packet_size_; }
  [[nodiscard]] bool in_order() const { return in_order_; }
  /// True if it is in order, and this end's device itself says so of writes and of reads.
  [[nodiscard]] bool is_ascending() const;

  // Each of these adds one request, of at most `max_message()`, which is held until `send`. There
  // must be room. Tickets must not go down.

  void write(Ticket ticket, Target to, Place from, std::size_t size);
  /// Needs `can_inline`. `from` is read by `send`, and need not be registered.
  void write_inline(Ticket ticket, Target to, const void* from, std::size_t size);
  /// `size` must not be 0, because an empty read need not reach the peer's memory.
  void read(Ticket ticket, Place to, Target from, std::size_t size);
  void atomic(Ticket ticket, Place old, Target at, Atomic operation);
  /// Fetches a word into `scratch`. When that completes, all earlier writes have landed.
  void flush(Ticket ticket, Place scratch);

  // Any other request closes the `WordQueue`. Nothing may be held when it is opened.

  /// Its puts take their tickets by counting up `last_ticket`. Call this before the next three.
  void take_word_tickets_from(Ticket& last_ticket) { last_ticket_ = &last_ticket; }
  void open_word_queue();
  void close_word_queue() { open_end_ = done_; }
  /// Posts the `WordQueue`'s request, with a signal if one is due, and opens that queue. There must
  /// be room. Returns false if the put needs more than that, or if the NIC refuses it.
  [[nodiscard]] bool put_word(Target to, Word value);

  /// The next request starts when the reads and atomics so far have been answered.
  void fence() { fenced_end_ = reads_end_; }
  /// The same, and notes for `may_pass_fence` that this does not hold back a relaxed write.
  void fence_after_writes() {
    fence();
    has_fenced_write_ |= needs_flush_;
  }
  /// The same once a read has followed those writes, which does.
  void fence_after_flush() {
    fence();
    has_fenced_write_ = false;
  }

  /// Makes sure that a completion will tell when the requests up to `ticket` are done.
  void ask_for_completion(Ticket ticket);

  /// Posts the held requests with one doorbell. Returns false if the NIC took only some: then poll
  /// and call again, before adding anything.
  bool send() { return first_held_ == held_end_ || post_held(); }

  /// Takes completions. False if there was none.
  bool poll();

  /// Looks for the failures that no completion reports. Costs a system call.
  void check_events();

  /// The last slot is reserved for a flush, or for `ask_for_completion`.
  [[nodiscard]] bool has_room() const { return end_ - done_ < depth_ - 1; }
  [[nodiscard]] bool has_room_to_flush() const { return end_ - done_ < depth_; }

  /// Nothing is inline while a read is outstanding. A NIC writes out the results that it holds
  /// before it reads a source, but inline data has no source to read, so the put could be seen
  /// before the result of an earlier get.
  [[nodiscard]] bool can_inline(std::size_t size) const {
    return size <= inline_limit_ && done_ >= reads_end_;
  }

  /// True if no read has followed the last write or atomic, so that nothing will show it to have
  /// landed.
  [[nodiscard]] bool needs_flush() const { return needs_flush_; }
  /// True if the next write or read could pass an earlier write, unless a flush goes between.
  [[nodiscard]] bool has_unordered_write() const { return has_unordered_write_; }
  [[nodiscard]] bool idle() const { return done_ == end_ && !needs_flush_; }
  /// True if the requests up to `ticket` have all completed or failed.
  [[nodiscard]] bool reached(Ticket ticket) const {
    return done_ == end_ || ticket_of(done_) > ticket;
  }

  /// Closes the queue pair. What was in flight is lost, and is never tried again.
  void fail(std::string cause);
  [[nodiscard]] bool broken() const { return pair_.get() == nullptr; }
  [[nodiscard]] const std::string& cause() const { return cause_; }
  /// True if it broke because the NIC ran out of retries.
  [[nodiscard]] bool went_unanswered() const { return went_unanswered_; }
  [[nodiscard]] Ticket first_lost() const { return first_lost_; }

  /// Any thread may ask.
  [[nodiscard]] Counters counters() const;

 private:
  struct Request {
    ibv_send_wr header;
    ibv_sge local;
  };

  ibv_send_wr& hold(Ticket ticket, ibv_wr_opcode opcode, const ibv_sge& local);
  void signal(ibv_send_wr& last);
  void note_write();
  /// True if a put of a word needs no fence, and changes nothing that the endpoint tracks.
  [[nodiscard]] bool is_in_run() const {
    return needs_flush_ && in_order_ && can_inline(sizeof(Word));
  }
  bool post_held();
  void fail_with(ibv_wc_status status);
  [[nodiscard]] Ticket ticket_of(Sequence request) const { return tickets_[request & ring_mask_]; }

  Device& device_;
  FatalEventSlot fatal_event_ = nullptr;
  Handle<ibv_cq> completions_;
  QueuePair pair_;
  Target flush_word_ = {};
  std::size_t max_message_ = 0;
  std::size_t packet_size_ = 0;
  std::size_t inline_limit_ = 0;
  bool in_order_ = false;
  Sequence depth_;
  Sequence signal_interval_;

  // Each of these is one more than the number of the last request of its kind.
  Sequence done_;
  Sequence signalled_end_ = done_;
  Sequence reads_end_ = done_;   ///< Reads and atomics.
  Sequence fenced_end_ = done_;  ///< Those that the next request must wait for.
  bool needs_flush_ = false;
  bool has_unordered_write_ = false;

  std::vector<Ticket> ticket_ring_;
  ibv_sge word_source_ = {};  ///< The `WordQueue`'s.
  std::vector<Request> held_;
  std::size_t first_held_ = 0;
  std::size_t held_end_ = 0;
  int refusals_ = 0;

  std::string cause_;
  bool went_unanswered_ = false;
  Ticket first_lost_ = 0;

  detail::Tally sent_in_lists_;
  detail::Tally lists_;
  detail::Tally signalled_;
};

}  // namespace farside::fabric::verbs
