#pragma once

#include <unistd.h>

#include <future>
#include <vector>

#include "membership/rendezvous.hpp"
#include "membership/sockets.hpp"
#include "support/command.hpp"

namespace farside::testing {

/// Invitations to one job, whose nodes are threads. An empty host makes it a local one.
class Party {
 public:
  explicit Party(Rank size, const std::string& host = "127.0.0.1") : size_(size) {
    static int parties = 0;
    name_ = "party-" + std::to_string(getpid()) + "-" + std::to_string(++parties);
    if (host.empty()) return;
    // Bound and not listening: the port stays ours, and rank 0 may still listen on it.
    const membership::Address any = membership::Address::resolve(host + ":1").at(0).with_port(0);
    port_ = base::Descriptor(socket(any.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
    const int on = 1;
    setsockopt(port_.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(port_.get(), any.get(), any.size()) != 0) return;
    rendezvous_ = host + ":" + std::to_string(membership::Address::near_end(port_.get()).port());
  }

  [[nodiscard]] const std::string& rendezvous() const { return rendezvous_; }

  [[nodiscard]] membership::Invitation invitation(Rank rank) const {
    return {.job = name_,
            .rank = rank,
            .size = size_,
            .terms = "Farside 1",
            .timeout = kProcessPatience,
            .card = "card " + std::to_string(rank),
            .rendezvous = rendezvous_,
            .secret = "a secret"};
  }

  static std::future<membership::Roster> start(const membership::Invitation& invitation) {
    return std::async(std::launch::async, [invitation] { return membership::meet(invitation); });
  }
  [[nodiscard]] std::future<membership::Roster> start(Rank rank) const {
    return start(invitation(rank));
  }

  /// Starts them all, rank 0 last.
  [[nodiscard]] std::vector<membership::Roster> meet() const {
    std::vector<std::future<membership::Roster>> nodes;
    for (Rank rank = size_ - 1; rank >= 0; --rank) nodes.insert(nodes.begin(), start(rank));
    std::vector<membership::Roster> rosters;
    rosters.reserve(nodes.size());
    for (auto& node : nodes) rosters.push_back(node.get());
    return rosters;
  }

 private:
  Rank size_;
  std::string name_;
  base::Descriptor port_;
  std::string rendezvous_;
};

}  // namespace farside::testing
