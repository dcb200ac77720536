#pragma once

// Creating queue pairs, and connecting them to each other.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "fabric/fabric.hpp"
#include "fabric/verbs/device.hpp"
#include "fabric/verbs/port_choice.hpp"

namespace farside::fabric::verbs {

/// What each end of a connection tells the other over the control plane.
struct QueuePairInfo {
  std::uint32_t queue_pair = 0;
  std::uint32_t first_packet = 0;
  std::uint16_t lid = 0;
  GidKind gid_kind = GidKind::kInfiniBand;
  Address gid = {};
  std::uint16_t pkey = 0;  ///< On InfiniBand.
  bool needs_grh = false;
  int mtu = 0;
  int read_depth = 0;
  std::uint32_t max_message = 0;

  // From the responder.
  Window flush_word = {};  ///< A spare word, which a flush reads or adds to.
  bool ready = false;      ///< Its queue pair is connected.
  bool in_order = false;   ///< Once it is ready: it places writes in order.
};

std::string encode(const QueuePairInfo& info);
QueuePairInfo decode(std::string_view message);

/// Carries a request to the `Responder` at the far end, and returns its answer.
using Ask = std::function<std::string(std::string_view request)>;

/// One end of a reliable connection. Throws ResourceError.
class QueuePair {
 public:
  /// The end that posts requests.
  static QueuePair requester(const Device& device, ibv_pd* domain, ibv_cq* completions,
                             FatalEventSlot* fatal_event);
  /// The end that the NIC serves by itself.
  static QueuePair responder(const Device& device, ibv_cq* completions);

  [[nodiscard]] QueuePairInfo info() const;

  /// Connects a requester, and waits until the far end has too. Returns that end's description.
  QueuePairInfo connect(const Ask& ask);

  /// Connects this end alone, with the smaller MTU and the smaller read depth of the two. On RoCE
  /// the kernel first resolves the peer's address, for up to a second. False if that timed out and
  /// is worth another attempt.
  bool try_connect(const QueuePairInfo& peer);

  /// Throws unless the two ports have one kind of address and one partition.
  void check_same_network(const QueuePairInfo& peer) const;

  /// Whether the data of `operation` that arrives here is placed in order. It must be connected.
  [[nodiscard]] bool places_in_order(ibv_wr_opcode operation) const;

  /// After this the NIC touches no memory on its behalf.
  void close() { pair_.reset(); }

  /// Null once it is closed.
  [[nodiscard]] ibv_qp* get() const { return pair_.get(); }
  [[nodiscard]] std::uint32_t inline_limit() const { return inline_limit_; }

 private:
  QueuePair(const Device& device, ibv_pd* domain, ibv_qp_init_attr wanted, unsigned access);

  [[nodiscard]] ibv_ah_attr route_to(const QueuePairInfo& peer) const;
  int modify(ibv_qp_attr& attributes, int mask);
  void require(int error) const;

  const Device& device_;
  Handle<ibv_qp> pair_;
  std::uint32_t inline_limit_ = 0;
  std::uint32_t first_packet_;
  int resolutions_timed_out_ = 0;
};

}  // namespace farside::fabric::verbs
