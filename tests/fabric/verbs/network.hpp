#pragma once

#include <deque>
#include <memory>
#include <set>
#include <span>
#include <vector>

#include "fabric/endpoint.hpp"
#include "fabric/verbs/fake/fake.hpp"
#include "fabric/verbs/verbs.hpp"

namespace farside::testing {

/// The verbs fabrics of a job, with no core and no threads above them: a host for each card, with
/// one segment and one endpoint. The fake device is lazy, so a test sees the worst order each time.
class VerbsNetwork {
 public:
  static constexpr std::size_t kWords = std::size_t{1} << 15;

  /// `more_of_host_0` are listed before that host's own card.
  explicit VerbsNetwork(const fabric::verbs::Settings& settings = {},
                        const std::vector<fake::Card>& cards = {{}, {}, {}},
                        const std::vector<fake::Card>& more_of_host_0 = {});

  [[nodiscard]] fabric::Endpoint& endpoint(Rank rank = 0) { return *host(rank).endpoint; }
  [[nodiscard]] fabric::Fabric& fabric(Rank rank = 0) { return *host(rank).fabric; }

  // A node's segment: through its CPU, its own NIC, and anyone's.
  [[nodiscard]] std::span<Word> words(Rank rank);
  [[nodiscard]] fabric::Place place(Rank rank, std::size_t word = 0);
  [[nodiscard]] fabric::Target target(Rank rank, std::size_t word = 0);

  // Node 0's operations, on words.
  fabric::Ticket put(Rank to, std::size_t word, Word value);
  fabric::Ticket get(std::size_t into, Rank from, std::size_t word);
  fabric::Ticket add(std::size_t old, Rank at, std::size_t word, Word n);
  void wait(fabric::Ticket ticket, fabric::PeerMask peers = fabric::kAllPeers);
  void global_fence() { wait(endpoint().flush_all()); }

  /// Closes a node's fabric, and tells nobody.
  void leave(Rank rank);
  /// From now on `Control::check` reports that the node has failed.
  void announce_death(Rank rank) { dead_.insert(rank); }
  /// The nodes that a fabric has given up on.
  [[nodiscard]] const std::set<Rank>& lost() const { return lost_; }

 private:
  class VerbsNode : public fabric::Control {
   public:
    VerbsNode(VerbsNetwork& net, Rank rank, Rank size) : network_(net), rank_(rank), size_(size) {}

    [[nodiscard]] Rank rank() const override { return rank_; }
    [[nodiscard]] Rank size() const override { return size_; }
    std::string ask(Rank peer, std::string_view request) override;
    void check(Rank peer) const override;
    void lose(Rank peer, std::string_view /*cause*/) override { network_.lost_.insert(peer); }

    std::unique_ptr<fabric::Fabric> fabric;
    std::unique_ptr<fabric::Segment> segment;
    std::unique_ptr<fabric::Endpoint> endpoint;
    fabric::Window window;

   private:
    VerbsNetwork& network_;
    Rank rank_;
    Rank size_;
  };

  VerbsNode& host(Rank rank) { return hosts_.at(static_cast<std::size_t>(rank)); }

  std::set<Rank> dead_;
  std::set<Rank> lost_;
  std::deque<VerbsNode> hosts_;
};

}  // namespace farside::testing
