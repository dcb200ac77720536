#pragma once

// What the peers of the row `call` share. Each is started as `PROGRAM FABRIC MILLISECONDS`, where
// the fabric `ofi` stands for TCP.

#include <iostream>
#include <span>
#include <string>

#include "../peers/peer.hpp"
#include "cli/bench/call_workload.hpp"

namespace farside::cli::bench {

/// A server answers this request too, and then ends.
inline constexpr CallMessage kLastRequest = {~Word{0}};

inline bool wants_tcp(std::span<char*> arguments) {
  validate(arguments.size() == 3, "expected FABRIC and MILLISECONDS");
  return std::string(arguments[1]) == "ofi";
}

/// Node 0 times calls and node 1 serves them, each through the `send(message)` and `receive()` of
/// the end that `make_end(rank)` gives.
template <class MakeEnd>
int run_calls(std::span<char*> arguments, MakeEnd make_end) {
  return run_two_nodes([&](int rank) {
    auto end = make_end(rank);
    pin(rank);
    const auto call = [&](const CallMessage& request) {
      end.send(request);
      return end.receive();
    };
    if (rank == 0) {
      std::cout << to_json(time_calls(call, Budget(std::stoi(arguments[2])))) << '\n';
      call(kLastRequest);
      return;
    }
    for (CallMessage request = {}; request[0] != kLastRequest[0];) {
      request = end.receive();
      end.send(reply_to(request));
    }
  });
}

}  // namespace farside::cli::bench
