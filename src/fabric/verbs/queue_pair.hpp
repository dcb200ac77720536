#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "fabric/verbs/device.hpp"
#include "fabric/verbs/greeting.hpp"

namespace farside::fabric::verbs {

/// Carries a request to the `Responder` at the far end, and returns its answer.
using Ask = std::function<std::string(std::string_view request)>;

/// One end of a reliable connection. Throws ResourceError.
class QueuePair {
 public:
  /// The end that posts requests.
  static QueuePair requester(const Device& device, ibv_pd* domain, ibv_cq* completions,
                             Alarm* alarm);
  /// The end that the NIC serves by itself.
  static QueuePair responder(const Device& device, ibv_cq* completions);

  [[nodiscard]] Greeting greeting() const;

  /// Connects a requester, and waits until the far end has too. Returns that end's last greeting.
  Greeting connect(const Ask& ask);

  /// Connects this end alone, with the smaller MTU and the smaller read depth of the two. On RoCE
  /// the kernel first resolves the peer's address, for up to a second. False if that timed out and
  /// is worth another attempt.
  bool try_connect(const Greeting& peer);

  /// Throws unless the two ports have one kind of address and one partition.
  void check_same_network(const Greeting& peer) const;

  /// Whether the data of `operation` that arrives here is placed in order. It must be connected.
  [[nodiscard]] bool places_in_order(ibv_wr_opcode operation) const;

  /// After this the NIC touches no memory on its behalf.
  void close() { pair_.reset(); }

  /// Null once it is closed.
  [[nodiscard]] ibv_qp* get() const { return pair_.get(); }
  [[nodiscard]] std::uint32_t inline_limit() const { return inline_limit_; }

 private:
  QueuePair(const Device& device, ibv_pd* domain, ibv_qp_init_attr wanted, unsigned access);

  [[nodiscard]] ibv_ah_attr route_to(const Greeting& peer) const;
  int modify(ibv_qp_attr& attributes, int mask);
  void require(int error) const;

  const Device& device_;
  Handle<ibv_qp> pair_;
  std::uint32_t inline_limit_ = 0;
  std::uint32_t first_packet_;
  int resolutions_timed_out_ = 0;
};

}  // namespace farside::fabric::verbs
