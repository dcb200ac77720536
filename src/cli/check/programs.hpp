#pragma once

#include <sys/types.h>

#include <vector>

#include "cli/check/order.hpp"
#include "cli/launch/pipe.hpp"
#include "cli/launch/processes.hpp"
#include "runtime/check_protocol.hpp"

namespace farside::cli {

/// The command line of a check, started once for each rank as `farside run` would, or just once for
/// a debugger. The processes die with this object, and so does all that they have started.
class Programs {
 public:
  struct Rank {
    pid_t process = 0;
    base::Descriptor socket;
    std::optional<runtime::Offer> offer;  ///< Of a program that waits for a reply.
    std::optional<int> wait_status;
  };

  /// Returns once they are loaded. Throws UsageError if they cannot be.
  explicit Programs(const Order& order);

  /// Takes in offers, output and exits, and waits a moment if there are none or `wake` has input.
  /// Throws UsageError for a program of another version.
  void poll(const base::Descriptor& wake);

  [[nodiscard]] std::span<const Rank> ranks() const { return ranks_; }
  /// To every program that waits.
  void reply(runtime::Reply reply);
  /// The last few hundred bytes that the processes have written to standard error.
  [[nodiscard]] std::string_view error_tail() const { return tail_; }

 private:
  void start(const Order& order, int rank);

  bool shows_output_;
  Pipe output_ = make_pipe();
  std::string tail_;
  Descendants descendants_;
  std::vector<Rank> ranks_;
};

}  // namespace farside::cli
