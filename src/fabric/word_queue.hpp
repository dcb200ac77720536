#pragma once

#include <atomic>
#include <cstdint>

#include "fabric/endpoint.hpp"
#include "farside/detail/direct.hpp"

// NOLINTBEGIN(readability-identifier-naming): libibverbs' names
struct ibv_qp;
struct ibv_send_wr;
// NOLINTEND(readability-identifier-naming)

namespace farside::fabric {

/// This thread's earlier loads and stores come before whatever the NIC is told to do next. A NIC is
/// outside the inner-shareable domain that Arm's ordinary fences cover. x86 needs no instruction.
inline void before_doorbell() {
#if defined(__x86_64__)
  std::atomic_signal_fence(std::memory_order_seq_cst);
#elif defined(__aarch64__)
  asm volatile("dmb osh" ::: "memory");
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// The part of a NIC's send queue that posts puts of one word, from a prebuilt request. Its
/// connection opens it for a run of puts that need no fence or signal. A caller then posts those
/// here, which saves each a call of the endpoint and a lookup of the connection.
class WordQueue {
 public:
  [[nodiscard]] bool is_open() const { return end_ < open_end_ && !may_pass_fence(); }

  /// True if the next write could land before one that a remote fence has followed.
  [[nodiscard]] bool may_pass_fence() const {
    return has_fenced_write_ && has_relaxed_target_->load(std::memory_order_relaxed);
  }

  /// The queue must be open. If this returns false, the NIC has refused the request, and the caller
  /// must hand it to `Endpoint::resend_word`.
  [[nodiscard, gnu::always_inline]] bool put_word(std::uint64_t address, std::uint32_t key,
                                                  Word value) {
    *address_ = address;
    *key_ = key;
    value_ = value;
    tickets_[end_ & ring_mask_] = ++*last_ticket_;
    before_doorbell();
    if (post_send_(queue_pair_, request_, &refused_) != 0) [[unlikely]] {
      return false;
    }
    ++end_;
    sent_words_.add();
    return true;
  }

  [[nodiscard]] Ticket last_ticket() const { return *last_ticket_; }
  [[nodiscard]] Word last_word() const { return value_; }
  [[nodiscard]] PeerMask peer_mask() const { return peer_mask_; }

 protected:
  using Sequence = std::uint64_t;

  // Requests are numbered in order.
  Sequence end_ = 0;           ///< The number of the next.
  Sequence open_end_ = 0;      ///< The first that `put_word` may not send.
  Ticket* tickets_ = nullptr;  ///< A ring, of the requests that are not done.
  Sequence ring_mask_ = 0;
  Ticket* last_ticket_ = nullptr;  ///< The endpoint's.
  PeerMask peer_mask_ = 0;

  /// A remote fence has followed a write, and nothing yet keeps a relaxed write from passing that.
  bool has_fenced_write_ = false;
  const std::atomic<bool>* has_relaxed_target_ = nullptr;  ///< The device's.

  // What `ibv_post_send` calls, its arguments, and the fields of the request that change.
  int (*post_send_)(ibv_qp*, ibv_send_wr*, ibv_send_wr**) = nullptr;
  ibv_qp* queue_pair_ = nullptr;
  ibv_send_wr* request_ = nullptr;
  ibv_send_wr* refused_ = nullptr;
  std::uint64_t* address_ = nullptr;
  std::uint32_t* key_ = nullptr;
  Word value_ = 0;

  detail::Tally sent_words_;
};

}  // namespace farside::fabric
