#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "fabric/endpoint.hpp"
#include "farside/detail/direct.hpp"
#include "farside/work.hpp"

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
  /// What the caller needs for each put to this peer, and finds soonest here.
  struct Caller {
    detail::Traffic* traffic = nullptr;
    detail::Sleepers* sleepers = nullptr;
    detail::Receipt receipt;  ///< The queue sets the ticket, to that of its last request.
  };

  /// A default one never is.
  [[nodiscard]] bool is_open() const { return end_ < open_end_ && !may_pass_fence(); }

  /// The queue must be open. If this returns false, the NIC has refused the put, and the caller
  /// must hand it to the endpoint.
  [[nodiscard, gnu::always_inline]] bool put(std::uint64_t address, std::uint32_t key, Word value) {
    if (!post(address, key, value)) [[unlikely]] {
      return false;
    }
    sent_words_.add();
    return true;
  }

  [[nodiscard]] Caller& caller() { return caller_; }
  [[nodiscard]] Word last_word() const { return value_; }
  [[nodiscard]] Target last_target() const {
    Target target = {.rank = peer_};
    std::memcpy(&target.address, &request_[kAddressOffset], sizeof target.address);
    std::memcpy(&target.key, &request_[kKeyOffset], sizeof target.key);
    return target;
  }

  /// True if the next write could land before one that a remote fence has followed.
  [[nodiscard]] bool may_pass_fence() const {
    if (!has_fenced_write_) [[likely]] {
      return false;
    }
    return has_relaxed_target_->load(std::memory_order_relaxed);
  }

 protected:
  using Sequence = std::uint64_t;

  // The layout of an `ibv_send_wr`, which is part of libibverbs' ABI.
  static constexpr std::size_t kRequestBytes = 128;
  static constexpr std::size_t kAddressOffset = 40;
  static constexpr std::size_t kKeyOffset = 48;

  [[nodiscard]] ibv_send_wr* request() { return reinterpret_cast<ibv_send_wr*>(request_.data()); }

  /// False if the NIC refuses the request.
  [[nodiscard, gnu::always_inline]] bool post(std::uint64_t address, std::uint32_t key,
                                              Word value) {
    const Sequence number = end_;
    std::memcpy(&request_[kAddressOffset], &address, sizeof address);
    std::memcpy(&request_[kKeyOffset], &key, sizeof key);
    value_ = value;
    tickets_[number & ring_mask_] = caller_.receipt.ticket = ++*last_ticket_;
    before_doorbell();
    if (post_send_(queue_pair_, request(), &refused_) != 0) [[unlikely]] {
      return false;
    }
    ++end_;
    return true;
  }

  alignas(Word) std::array<std::byte, kRequestBytes> request_ = {};
  Word value_ = 0;  ///< The request's source.

  // Requests are numbered in order.
  Sequence end_ = 0;           ///< The number of the next.
  Sequence open_end_ = 0;      ///< The first that `put` may not send.
  Ticket* tickets_ = nullptr;  ///< A ring, of the requests that are not done.
  Sequence ring_mask_ = 0;
  Ticket* last_ticket_ = nullptr;  ///< The endpoint's.
  Rank peer_ = 0;

  /// A remote fence has followed a write, and nothing yet keeps a relaxed write from passing that.
  bool has_fenced_write_ = false;
  const std::atomic<bool>* has_relaxed_target_ = nullptr;  ///< The device's.

  // What `ibv_post_send` calls, and its other arguments.
  int (*post_send_)(ibv_qp*, ibv_send_wr*, ibv_send_wr**) = nullptr;
  ibv_qp* queue_pair_ = nullptr;
  ibv_send_wr* refused_ = nullptr;

  detail::Tally sent_words_;  ///< By `put`.

 private:
  Caller caller_;
};

}  // namespace farside::fabric
