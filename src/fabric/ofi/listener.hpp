#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/sockets.hpp"
#include "fabric/ofi/ofi.hpp"
#include "fabric/ofi/protocol.hpp"

namespace farside::fabric::ofi {

/// Accepts connections, and reads the token that each starts with. It never waits for a caller, and
/// forgets one that hangs up. Not thread-safe.
class Listener {
 public:
  struct Caller {
    base::Socket socket;
    Token token = {};
    std::size_t received = 0;  ///< Bytes of the token.
  };

  /// Listens at `host` alone, on the first free one of `ports`. Throws ResourceError.
  Listener(const std::string& host, PortRange ports);

  /// For another node's `base::Address::resolve`.
  [[nodiscard]] std::string name() const {
    return base::Address::near_end(socket_.get()).to_string();
  }

  /// Readable when `take_callers` has work.
  [[nodiscard]] int descriptor() const { return poller_.fd(); }

  /// The callers whose tokens are now whole. It does a bounded amount of work.
  std::vector<Caller> take_callers();

  /// Why the last caller could not be accepted, if so. Nobody else is until `resume`.
  [[nodiscard]] const std::string& obstacle() const { return obstacle_; }
  void resume();

 private:
  void accept();

  base::Socket socket_;
  base::Poller poller_;
  std::map<std::int64_t, Caller> callers_;  ///< By their tags, which count from 1.
  std::int64_t accepted_ = 0;
  std::string obstacle_;
};

}  // namespace farside::fabric::ofi
