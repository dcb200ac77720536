#include "fabric/verbs/connection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstddef>
#include <new>
#include <string_view>
#include <system_error>
#include <utility>

namespace farside::fabric::verbs {
namespace {

/// A write of this size always asks for a completion. That costs little beside the transfer, and
/// the caller will want to reuse the source.
constexpr std::size_t kAlwaysSignalBytes = 4096;

/// How often in a row the NIC may say that its queue is full, when by our count it is not.
constexpr int kMaxRefusals = 1000;

ibv_sge scatter_entry(const void* address, detail::Key key, std::size_t size) {
  return {.addr = reinterpret_cast<std::uintptr_t>(address),
          .length = static_cast<std::uint32_t>(size),
          .lkey = static_cast<std::uint32_t>(key)};
}

void set_target(ibv_send_wr& request, Target target) {
  request.wr.rdma.remote_addr = target.address;
  request.wr.rdma.rkey = target.key;
}

std::string_view advice(ibv_wc_status status) {
  switch (status) {
    case IBV_WC_RETRY_EXC_ERR:
      return "; the node has left or the network does not reach it: check the link, "
             "FARSIDE_VERBS_GID_INDEX and FARSIDE_VERBS_MTU, or raise FARSIDE_VERBS_TIMEOUT";
    case IBV_WC_REM_ACCESS_ERR:
      return "; the node no longer has that memory";
    case IBV_WC_LOC_PROT_ERR:
      return "; a buffer was destroyed while a request was using it";
    default:
      return "";
  }
}

}  // namespace

Connection::Connection(Device& device, ibv_pd* domain, Rank peer)
    : device_(device),
      // When a queue pair fails, every request completes, signalled or not.
      completions_(device.create_completion_queue(device.settings().send_depth, &fatal_event_)),
      pair_(QueuePair::requester(device, domain, completions_.get(), &fatal_event_)),
      depth_(static_cast<Sequence>(device.settings().send_depth)),
      signal_interval_(std::max<Sequence>(depth_ / 4, 1)),
      done_(device.settings().first_sequence),
      ticket_ring_(std::bit_ceil(depth_)),
      held_(depth_) {
  end_ = open_end_ = done_;
  tickets_ = ticket_ring_.data();
  ring_mask_ = ticket_ring_.size() - 1;
  peer_ = peer;
  has_relaxed_target_ = &device.has_relaxed_target();

  queue_pair_ = pair_.get();
  post_send_ = queue_pair_->context->ops.post_send;
  word_source_ = scatter_entry(&value_, 0, sizeof value_);
  static_assert(sizeof(ibv_send_wr) <= kRequestBytes &&
                offsetof(ibv_send_wr, wr.rdma.remote_addr) == kAddressOffset &&
                offsetof(ibv_send_wr, wr.rdma.rkey) == kKeyOffset);
  new (request()) ibv_send_wr{.sg_list = &word_source_,
                              .num_sge = 1,
                              .opcode = IBV_WR_RDMA_WRITE,
                              .send_flags = IBV_SEND_INLINE};
}

void Connection::connect(const Ask& ask) {
  const QueuePairInfo responder = pair_.connect(ask);
  const Window word = responder.flush_word;
  flush_word_ = {word.base, static_cast<std::uint32_t>(word.key), peer_};
  max_message_ = std::min(device_.choice().port.max_message, responder.max_message);
  const auto mtu = static_cast<std::size_t>(std::min(device_.settings().mtu, responder.mtu));
  packet_size_ = std::min(mtu, max_message_);
  inline_limit_ = std::min<std::size_t>(pair_.inline_limit(), packet_size_);
  in_order_ = responder.in_order && pair_.places_in_order(IBV_WR_RDMA_READ);
}

bool Connection::is_ascending() const {
  return in_order_ && ibv_query_qp_data_in_order(pair_.get(), IBV_WR_RDMA_WRITE, 0) == 1 &&
         ibv_query_qp_data_in_order(pair_.get(), IBV_WR_RDMA_READ, 0) == 1;
}

void Connection::note_write() {
  needs_flush_ = true;
  has_unordered_write_ = !in_order_;
}

void Connection::write(Ticket ticket, Target to, Place from, std::size_t size) {
  ibv_send_wr& request =
      hold(ticket, IBV_WR_RDMA_WRITE, scatter_entry(from.address, from.key, size));
  set_target(request, to);
  if (size >= kAlwaysSignalBytes) signal(request);
  if (size != 0) note_write();
}

void Connection::write_inline(Ticket ticket, Target to, const void* from, std::size_t size) {
  ibv_send_wr& request = hold(ticket, IBV_WR_RDMA_WRITE, scatter_entry(from, 0, size));
  set_target(request, to);
  if (size == 0) return;
  request.send_flags |= IBV_SEND_INLINE;
  note_write();
}

void Connection::open_word_queue() {
  if (is_in_run()) open_end_ = std::min(signalled_end_ + signal_interval_, done_ + depth_) - 1;
}

bool Connection::put_word(Target to, Word value) {
  if (!is_in_run() || may_pass_fence()) return false;
  const bool is_signalled = end_ + 1 - signalled_end_ >= signal_interval_;
  request()->wr_id = end_;
  if (is_signalled) request()->send_flags |= IBV_SEND_SIGNALED;
  const bool is_posted = post(to.address, to.key, value);
  request()->send_flags = IBV_SEND_INLINE;
  if (!is_posted) return false;
  if (is_signalled) {
    signalled_end_ = end_;
    signalled_.add();
  }
  sent_in_lists_.add();
  lists_.add();
  open_word_queue();
  return true;
}

void Connection::read(Ticket ticket, Place to, Target from, std::size_t size) {
  ibv_send_wr& request = hold(ticket, IBV_WR_RDMA_READ, scatter_entry(to.address, to.key, size));
  set_target(request, from);
  signal(request);
  reads_end_ = end_;
  needs_flush_ = false;
}

void Connection::flush(Ticket ticket, Place scratch) {
  if (in_order_) return read(ticket, scratch, flush_word_, sizeof(Word));
  atomic(ticket, scratch, flush_word_, {Atomic::Kind::kFetchAdd, 1, 0});
  needs_flush_ = false;
}

void Connection::atomic(Ticket ticket, Place old, Target at, Atomic operation) {
  const ibv_wr_opcode opcode = operation.kind == Atomic::Kind::kFetchAdd
                                   ? IBV_WR_ATOMIC_FETCH_AND_ADD
                                   : IBV_WR_ATOMIC_CMP_AND_SWP;
  if (!in_order_) fence();  // or the atomic's result could land before an earlier read's
  ibv_send_wr& request = hold(ticket, opcode, scatter_entry(old.address, old.key, sizeof(Word)));
  request.wr.atomic = {.remote_addr = at.address,
                       .compare_add = operation.operand,
                       .swap = operation.desired,
                       .rkey = at.key};
  signal(request);
  reads_end_ = end_;
  needs_flush_ = true;
  has_unordered_write_ = false;
  fence();  // verbs lets any later request overtake an atomic, and the model lets none
}

void Connection::ask_for_completion(Ticket ticket) {
  if (signalled_end_ == end_ || ticket_of(signalled_end_) > ticket) return;
  // The last request is not signalled, so it did not take the reserved slot.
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
  fenced_end_ = open_end_ = done_;
  if (end_ - signalled_end_ >= signal_interval_) signal(request.header);
  return request.header;
}

void Connection::signal(ibv_send_wr& last) {
  if (signalled_end_ == end_) return;
  last.send_flags |= IBV_SEND_SIGNALED;
  signalled_end_ = end_;
  signalled_.add();
}

bool Connection::post_held() {
  ibv_send_wr* first = &held_[first_held_].header;
  refused_ = first;
  before_doorbell();
  const int error = ibv_post_send(pair_.get(), first, &refused_);
  // The requests before the refused one are posted, and must not be posted twice.
  const Sequence sent = (error == 0 ? end_ : refused_->wr_id) - first->wr_id;
  if (sent != 0) {
    sent_in_lists_.add(sent);
    lists_.add();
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
  return {.requests = sent_words_.value() + sent_in_lists_.value(),
          .doorbells = sent_words_.value() + lists_.value(),
          .completions = signalled_.value(),
          .connections = 1};
}

bool Connection::poll() {
  std::array<ibv_wc, 8> batch;
  ibv_wc_status status = IBV_WC_SUCCESS;
  int count = 0;
  do {
    count = ibv_poll_cq(completions_.get(), batch.size(), batch.data());
    if (count < 0 && status == IBV_WC_SUCCESS) status = IBV_WC_GENERAL_ERR;
    for (int i = 0; i < count; ++i) {
      const ibv_wc& completion = batch[static_cast<std::size_t>(i)];
      if (status == IBV_WC_SUCCESS && completion.status == IBV_WC_SUCCESS) {
        done_ = completion.wr_id + 1;
      } else if (status == IBV_WC_SUCCESS || status == IBV_WC_WR_FLUSH_ERR) {
        status = completion.status;  // a flush error only says that something else went wrong
      }
    }
  } while (status == IBV_WC_WR_FLUSH_ERR && count > 0);
  after_completion();
  if (status == IBV_WC_SUCCESS) return count != 0;
  fail_with(status);
  return true;
}

void Connection::fail_with(ibv_wc_status status) {
  if (status == IBV_WC_WR_FLUSH_ERR) check_events();
  went_unanswered_ = status == IBV_WC_RETRY_EXC_ERR;
  fail(fmt::format("a request on {} failed: {}{}", device_.name(), ibv_wc_status_str(status),
                   advice(status)));
}

void Connection::check_events() {
  const char* event = device_.take_events();
  if (event == nullptr) event = fatal_event_;
  if (event != nullptr) fail(fmt::format("{} reported a fatal event: {}", device_.name(), event));
}

void Connection::fail(std::string cause) {
  if (broken()) return;
  pair_.close();
  completions_.reset();
  cause_ = std::move(cause);
  first_lost_ = ticket_of(done_ == end_ ? end_ - 1 : done_);
  done_ = signalled_end_ = open_end_ = end_;
  first_held_ = held_end_ = 0;
  needs_flush_ = has_unordered_write_ = false;
}

}  // namespace farside::fabric::verbs
