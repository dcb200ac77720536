#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "fabric/endpoint.hpp"
#include "fabric/verbs/barriers.hpp"
#include "fabric/verbs/queue_pair.hpp"
#include "farside/detail/direct.hpp"

namespace farside::fabric::verbs {

/// One thread's send queue to one peer, with a completion queue of its own. It decides which
/// requests are fenced, inline and signalled. Once connected it never blocks or throws: an error
/// breaks it for good.
///
/// Requests are numbered in order, and a completion stands for all up to its own.
///
/// Unless both ends place data in order, a write may be passed by a later write or read, and a
/// result by a later result. Two things hold even then: an atomic acts after all earlier writes,
/// and a fenced request starts after all earlier reads and atomics.
class Connection {
 public:
  /// `domain` is the device's, or a `ThreadDomain` of it.
  Connection(Device& device, ibv_pd* domain, Rank peer);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() = default;

  void connect(const Ask& ask);

  [[nodiscard]] Rank peer() const { return peer_; }
  [[nodiscard]] std::size_t max_message() const { return max_message_; }
  /// The NIC cuts a request after each this many bytes, wherever in a word that is.
  [[nodiscard]] std::size_t packet_size() const { return packet_size_; }
  [[nodiscard]] bool in_order() const { return in_order_; }

  // Each of these adds one request, of at most `max_message()`, which is held until `send`. There
  // must be room. Tickets must not go down.

  void write(Ticket ticket, Target to, Place from, std::size_t size);
  /// Needs `can_inline`. `from` is read by `send`, and need not be registered.
  void write_inline(Ticket ticket, Target to, const void* from, std::size_t size);
  /// Of at least one byte: a read of none need not reach the peer's memory.
  void read(Ticket ticket, Place to, Target from, std::size_t size);
  void atomic(Ticket ticket, Place old, Target at, Atomic operation);
  /// Fetches a word into `sink`. When that completes, all earlier writes have landed.
  void flush(Ticket ticket, Place sink);

  // The short way for a run of words, open while they need no fence, signal or other decision. Any
  // other request closes it. Nothing may be held when it is opened.

  void allow_writing_again();
  void forbid_writing_again() { again_end_ = done_; }
  [[nodiscard]] bool can_write_again() const { return end_ < again_end_; }
  /// Sends the word at once. False if the NIC refused it, and it is held instead.
  bool write_again(Ticket ticket, Target to, Word value);

  /// The next request starts when the reads and atomics so far have been answered.
  void fence() { fenced_end_ = reads_end_; }

  /// Makes sure that a completion will tell when the requests up to `ticket` are done.
  void ask_for_completion(Ticket ticket);

  /// Hands the held requests to the NIC as one chain. False if it took only some: then poll and
  /// call again, before adding anything.
  bool send() { return first_held_ == held_end_ || send_chain(); }

  /// Takes completions. False if there was none.
  bool poll();

  /// Looks for the failures that no completion reports. Costs a system call.
  void check_events();

  /// The last slot is kept for a flush, or for `ask_for_completion`.
  [[nodiscard]] bool has_room() const { return end_ - done_ < depth_ - 1; }
  [[nodiscard]] bool has_room_to_flush() const { return end_ - done_ < depth_; }

  /// A NIC that reads a source first writes out the results that it holds. Inline data is not read,
  /// so the put could be seen before the result of an earlier get.
  [[nodiscard]] bool can_inline(std::size_t size) const {
    return size <= inline_limit_ && done_ >= reads_end_;
  }

  /// True if a write or an atomic has no read behind it, and so may never be known to have landed.
  [[nodiscard]] bool dirty() const { return dirty_; }
  /// True if the next write or read could pass an earlier write, unless a flush goes between.
  [[nodiscard]] bool has_passable_write() const { return has_passable_write_; }
  [[nodiscard]] bool idle() const { return done_ == end_ && !dirty_; }
  /// True if the NIC has finished with the requests up to `ticket`, for better or worse.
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
  using Sequence = std::uint64_t;

  struct Request {
    ibv_send_wr header;
    ibv_sge local;
  };

  ibv_send_wr& hold(Ticket ticket, ibv_wr_opcode opcode, const ibv_sge& local);
  void signal(ibv_send_wr& last);
  void note_write();
  void hold_refused_word();
  bool send_chain();
  void fail_with(ibv_wc_status status);
  [[nodiscard]] Ticket ticket_of(Sequence request) const { return tickets_[request & ring_mask_]; }

  Device& device_;
  Rank peer_;
  Alarm alarm_ = nullptr;
  Handle<ibv_cq> completions_;
  QueuePair pair_;
  Target flush_word_ = {};
  std::size_t max_message_ = 0;
  std::size_t packet_size_ = 0;
  std::size_t inline_limit_ = 0;
  bool in_order_ = false;
  Sequence depth_;
  Sequence signal_interval_;

  // Each is the number that follows the last request of its kind.
  Sequence end_;
  Sequence done_ = end_;
  Sequence signalled_end_ = end_;
  Sequence reads_end_ = end_;   ///< Reads and atomics.
  Sequence fenced_end_ = end_;  ///< Those that the next request must wait for.
  Sequence again_end_ = end_;   ///< Those that `write_again` may send.
  bool dirty_ = false;
  bool has_passable_write_ = false;

  Sequence ring_mask_;
  std::vector<Ticket> tickets_;  ///< A ring, of the requests that are not done.

  Request again_ = {};  ///< Built once.
  Word again_value_ = 0;
  std::vector<Request> held_;
  std::size_t first_held_ = 0;
  std::size_t held_end_ = 0;
  ibv_send_wr* refused_ = nullptr;
  int refusals_ = 0;

  std::string cause_;
  bool went_unanswered_ = false;
  Ticket first_lost_ = 0;

  detail::Tally sent_again_;
  detail::Tally sent_in_chains_;
  detail::Tally chains_;
  detail::Tally signalled_;
};

inline bool Connection::write_again(Ticket ticket, Target to, Word value) {
  tickets_[end_ & ring_mask_] = ticket;
  again_value_ = value;
  again_.header.wr.rdma.remote_addr = to.address;
  again_.header.wr.rdma.rkey = to.key;
  before_doorbell();
  if (ibv_post_send(pair_.get(), &again_.header, &refused_) != 0) [[unlikely]] {
    hold_refused_word();
    return false;
  }
  ++end_;
  sent_again_.add();
  return true;
}

}  // namespace farside::fabric::verbs
