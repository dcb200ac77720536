#pragma once

#include <unistd.h>

#include <future>
#include <vector>

#include "membership/rendezvous.hpp"
#include "membership/sockets.hpp"
#include "support/command.hpp"

namespace farside::testing {

/// A job whose nodes are threads. They connect over TCP at `host`, or through Unix sockets if it is
/// empty.
class TestJob {
 public:
  explicit TestJob(Rank size, const std::string& host = "127.0.0.1") : size_(size) {
    static int jobs = 0;
    name_ = "test-job-" + std::to_string(getpid()) + "-" + std::to_string(++jobs);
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

  [[nodiscard]] membership::JoinRequest request(Rank rank) const {
    return {.job = name_,
            .rank = rank,
            .size = size_,
            .settings = "Farside 1",
            .timeout = kProcessPatience,
            .node_info = "info " + std::to_string(rank),
            .rendezvous = rendezvous_,
            .secret = "a secret"};
  }

  static std::future<membership::JoinResult> start(const membership::JoinRequest& request) {
    return std::async(std::launch::async, [request] { return membership::join(request); });
  }
  [[nodiscard]] std::future<membership::JoinResult> start(Rank rank) const {
    return start(request(rank));
  }

  /// Starts them all, rank 0 last.
  [[nodiscard]] std::vector<membership::JoinResult> join_all() const {
    std::vector<std::future<membership::JoinResult>> nodes;
    for (Rank rank = size_ - 1; rank >= 0; --rank) nodes.insert(nodes.begin(), start(rank));
    std::vector<membership::JoinResult> results;
    results.reserve(nodes.size());
    for (auto& node : nodes) results.push_back(node.get());
    return results;
  }

 private:
  Rank size_;
  std::string name_;
  base::Descriptor port_;
  std::string rendezvous_;
};

}  // namespace farside::testing
