// Posting: which requests are fenced, inline and signalled.

#include "fabric/verbs/connection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <system_error>

namespace farside::fabric::verbs {
namespace {

/// Beside a write of this size a completion costs nothing, and someone will want the source back.
constexpr std::size_t kAlwaysSignalBytes = 4096;

/// How often in a row the NIC may say that its queue is full, when by our count it is not.
constexpr int kMaxRefusals = 1000;

ibv_sge span_of(const void* address, detail::Key key, std::size_t size) {
  return {.addr = reinterpret_cast<std::uintptr_t>(address),
          .length = static_cast<std::uint32_t>(size),
          .lkey = static_cast<std::uint32_t>(key)};
}

void aim(ibv_send_wr& request, Target target) {
  request.wr.rdma.remote_addr = target.address;
  request.wr.rdma.rkey = target.key;
}

}  // namespace

Connection::Connection(Device& device, ibv_pd* domain, Rank peer)
    : device_(device),
      peer_(peer),
      // When a queue pair fails, every request completes, signalled or not.
      completions_(device.create_completion_queue(device.settings().send_depth, &alarm_)),
      pair_(QueuePair::requester(device, domain, completions_.get(), &alarm_)),
      depth_(static_cast<Sequence>(device.settings().send_depth)),
      signal_interval_(std::max<Sequence>(depth_ / 4, 1)),
      end_(device.settings().first_sequence),
      ring_mask_(std::bit_ceil(depth_) - 1),
      tickets_(ring_mask_ + 1),
      held_(depth_) {
  again_.local = span_of(&again_value_, 0, sizeof again_value_);
  again_.header.sg_list = &again_.local;
  again_.header.num_sge = 1;
  again_.header.opcode = IBV_WR_RDMA_WRITE;
  again_.header.send_flags = IBV_SEND_INLINE;
}

void Connection::connect(const Ask& ask) {
  const Greeting responder = pair_.connect(ask);
  const Window word = responder.flush_word;
  flush_word_ = {word.base, static_cast<std::uint32_t>(word.key), peer_};
  max_message_ = std::min(device_.choice().port.max_message, responder.max_message);
  const auto mtu = static_cast<std::size_t>(std::min(device_.settings().mtu, responder.mtu));
  packet_size_ = std::min(mtu, max_message_);
  inline_limit_ = std::min<std::size_t>(pair_.inline_limit(), packet_size_);
  in_order_ = responder.in_order && pair_.places_in_order(IBV_WR_RDMA_READ);
}

void Connection::note_write() {
  dirty_ = true;
  has_passable_write_ = !in_order_;
}

void Connection::write(Ticket ticket, Target to, Place from, std::size_t size) {
  ibv_send_wr& request = hold(ticket, IBV_WR_RDMA_WRITE, span_of(from.address, from.key, size));
  aim(request, to);
  if (size >= kAlwaysSignalBytes) signal(request);
  if (size != 0) note_write();
}

void Connection::write_inline(Ticket ticket, Target to, const void* from, std::size_t size) {
  ibv_send_wr& request = hold(ticket, IBV_WR_RDMA_WRITE, span_of(from, 0, size));
  aim(request, to);
  if (size == 0) return;
  request.send_flags |= IBV_SEND_INLINE;
  note_write();
}

void Connection::allow_writing_again() {
  if (!dirty_ || !in_order_ || !can_inline(sizeof(Word))) return;
  again_end_ = std::min(signalled_end_ + signal_interval_, done_ + depth_) - 1;
}

void Connection::hold_refused_word() {
  const auto& to = again_.header.wr.rdma;
  write_inline(ticket_of(end_), {to.remote_addr, to.rkey, peer_}, &again_value_, sizeof(Word));
}

void Connection::read(Ticket ticket, Place to, Target from, std::size_t size) {
  ibv_send_wr& request = hold(ticket, IBV_WR_RDMA_READ, span_of(to.address, to.key, size));
  aim(request, from);
  signal(request);
  reads_end_ = end_;
  dirty_ = false;
}

void Connection::flush(Ticket ticket, Place sink) {
  if (in_order_) return read(ticket, sink, flush_word_, sizeof(Word));
  atomic(ticket, sink, flush_word_, {Atomic::Kind::kFetchAdd, 1, 0});
  dirty_ = false;
}

void Connection::atomic(Ticket ticket, Place old, Target at, Atomic operation) {
  const ibv_wr_opcode opcode = operation.kind == Atomic::Kind::kFetchAdd
                                   ? IBV_WR_ATOMIC_FETCH_AND_ADD
                                   : IBV_WR_ATOMIC_CMP_AND_SWP;
  if (!in_order_) fence();  // or its result could be written before that of an earlier read
  ibv_send_wr& request = hold(ticket, opcode, span_of(old.address, old.key, sizeof(Word)));
  request.wr.atomic = {.remote_addr = at.address,
                       .compare_add = operation.operand,
                       .swap = operation.desired,
                       .rkey = at.key};
  signal(request);
  reads_end_ = end_;
  dirty_ = true;
  has_passable_write_ = false;
  fence();  // verbs lets any later request overtake an atomic, and the model lets none
}

void Connection::ask_for_completion(Ticket ticket) {
  if (signalled_end_ == end_ || ticket_of(signalled_end_) > ticket) return;
  // The last request is not signalled, so it did not take the slot that is kept.
  if (first_held_ == held_end_) write(ticket_of(end_ - 1), flush_word_, {}, 0);
  signal(held_[held_end_ - 1].header);
}

ibv_send_wr& Connection::hold(Ticket ticket, ibv_wr_opcode opcode, const ibv_sge& local) {
  Request& request = held_[held_end_];
  if (held_end_++ != 0) held_[held_end_ - 2].header.next = &request.header;
  request.local = local;
  request.header.wr_id = end_;
  request.header.next = nullptr;
  request.header.sg_list = &request.local;
  request.header.num_sge = local.length == 0 ? 0 : 1;  // to some cards, a length of 0 means 2 GiB
  request.header.opcode = opcode;
  request.header.send_flags = done_ < fenced_end_ ? IBV_SEND_FENCE : 0;
  tickets_[end_++ & ring_mask_] = ticket;
  fenced_end_ = again_end_ = done_;
  if (end_ - signalled_end_ >= signal_interval_) signal(request.header);
  return request.header;
}

void Connection::signal(ibv_send_wr& last) {
  if (signalled_end_ == end_) return;
  last.send_flags |= IBV_SEND_SIGNALED;
  signalled_end_ = end_;
  signalled_.add();
}

bool Connection::send_chain() {
  ibv_send_wr* first = &held_[first_held_].header;
  refused_ = first;
  before_doorbell();
  const int error = ibv_post_send(pair_.get(), first, &refused_);
  // The requests before the refused one are posted, and must not be posted twice.
  const Sequence sent = (error == 0 ? end_ : refused_->wr_id) - first->wr_id;
  if (sent != 0) {
    sent_in_chains_.add(sent);
    chains_.add();
    refusals_ = 0;
  }
  if (error == 0) {
    first_held_ = held_end_ = 0;
    return true;
  }
  if (error != ENOMEM || ++refusals_ > kMaxRefusals) {
    fail(fmt::format("{} refused a request: {}", device_.name(),
                     std::generic_category().message(error)));
    return true;
  }
  first_held_ += sent;
  return false;
}

Counters Connection::counters() const {
  return {.requests = sent_again_.value() + sent_in_chains_.value(),
          .doorbells = sent_again_.value() + chains_.value(),
          .completions = signalled_.value(),
          .connections = 1};
}

}  // namespace farside::fabric::verbs
