#pragma once

#include <atomic>
#include <deque>
#include <span>
#include <string>

#include "fabric/endpoint.hpp"
#include "fabric/ofi/ofi.hpp"

namespace farside::testing {

/// One of three ofi fabrics on loopback, with no core above it: one segment and one endpoint.
class OfiNode final : public fabric::Control {
 public:
  static constexpr std::size_t kWords = std::size_t{2} << 20;

  OfiNode(std::deque<OfiNode>& network, const fabric::ofi::Settings& settings);

  [[nodiscard]] Rank rank() const override { return rank_; }
  [[nodiscard]] Rank size() const override { return 3; }
  std::string ask(Rank peer, std::string_view request) override;
  void check(Rank peer) const override;
  void lose(Rank peer, std::string_view /*cause*/) override { lost = peer; }

  [[nodiscard]] fabric::Place place(std::size_t word = 0) const;
  /// For the other nodes.
  [[nodiscard]] fabric::Target target(std::size_t word = 0) const;
  [[nodiscard]] std::span<Word> words() const;
  [[nodiscard]] Word load(std::size_t word) const;

  void wait(fabric::Ticket ticket, fabric::PeerMask peers = fabric::kAllPeers) const;
  void global_fence() const { wait(endpoint->flush_all()); }

  std::unique_ptr<fabric::Fabric> fabric;
  std::unique_ptr<fabric::Segment> segment;
  std::unique_ptr<fabric::Endpoint> endpoint;

  std::atomic<bool> dead = false;  ///< As far as `check` knows.
  std::atomic<Rank> lost = -1;
  bool drops_requests = false;  ///< Its connect requests reach nobody.
  std::string connect_request;  ///< Its latest.

 private:
  std::deque<OfiNode>& network_;
  Rank rank_;
};

/// Three nodes, which connect on first use.
struct OfiNetwork {
  explicit OfiNetwork(const fabric::ofi::Settings& settings = {})
      : a(nodes.emplace_back(nodes, settings)),
        b(nodes.emplace_back(nodes, settings)),
        c(nodes.emplace_back(nodes, settings)) {}

  std::deque<OfiNode> nodes;
  OfiNode& a;
  OfiNode& b;
  OfiNode& c;
};

}  // namespace farside::testing
