#pragma once

#include <memory>
#include <vector>

#include "chain/serve/instance.hpp"
#include "chain/serve/wire.hpp"

namespace farside::chain {

/// The server's daemon: it takes calls off the wire, and gives each caller's instance a slice of
/// steps in turn. It owns all that it uses, since it may outlive the Service.
class Executor {
 public:
  Executor(Node& node, std::shared_ptr<Wire> wire, Installation installation,
           std::uint64_t step_budget);

  void serve(Daemon& daemon);

  /// Any thread of the server may ask.
  [[nodiscard]] Counts counts() const { return published_.local().load(); }

 private:
  struct Caller {
    Wire::Connection connection;
    Instance instance;
    bool is_running = false;
    bool has_failed = false;
  };

  [[nodiscard]] bool has_work() const;
  void give_turn(Caller& caller);
  void answer(Caller& caller);

  Node& node_;
  std::shared_ptr<Wire> wire_;
  Installation installation_;
  std::uint64_t step_budget_;
  std::vector<Caller> callers_;
  std::vector<std::byte> call_;
  Counts counts_;
  Buffer<Counts> published_;
};

}  // namespace farside::chain
