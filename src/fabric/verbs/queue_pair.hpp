#pragma once

#include <cstdint>

#include "fabric/verbs/device.hpp"
#include "fabric/verbs/greeting.hpp"

namespace farside::fabric::verbs {

/// One end of a reliable connection. Throws ResourceError.
class QueuePair {
 public:
  /// The end that posts requests.
  static QueuePair requester(const Device& device, ibv_cq* completions, Alarm* alarm);
  /// The end that the NIC serves by itself.
  static QueuePair responder(const Device& device, ibv_cq* completions);

  [[nodiscard]] Greeting greeting() const;

  /// Takes the smaller MTU and the smaller read depth of the two ends.
  void connect(const Greeting& peer);

  /// After this the NIC touches no memory on its behalf.
  void close() { pair_.reset(); }

  /// Null once it is closed.
  [[nodiscard]] ibv_qp* get() const { return pair_.get(); }
  [[nodiscard]] std::uint32_t inline_limit() const { return inline_limit_; }

 private:
  QueuePair(const Device& device, ibv_qp_init_attr wanted, unsigned access);

  [[nodiscard]] ibv_ah_attr route_to(const Greeting& peer) const;
  void modify(ibv_qp_attr& attributes, int mask);

  const Device& device_;
  Handle<ibv_qp> pair_;
  std::uint32_t inline_limit_ = 0;
  std::uint32_t first_packet_;
};

}  // namespace farside::fabric::verbs
