#pragma once

// The work of the row `call`, written once for Farside and for its peers.

#include <array>

#include "cli/bench/harness.hpp"

namespace farside::cli::bench {

using CallMessage = std::array<Word, 4>;

/// What a server does with a request.
inline CallMessage reply_to(const CallMessage& request) {
  return {request[3], request[2], request[1], request[0]};
}

/// Times `call(request)`, which returns the reply. The first word of a request counts from 1.
template <class Call>
Result time_calls(Call call, Budget budget) {
  Word number = 0;
  const auto perform = [&](Word n) {
    bool is_right = true;
    for (const Word last = number + n; number < last;) {
      ++number;
      const CallMessage reply = call(CallMessage{number, 1, 2, ~number});
      is_right &= reply[0] == ~number && reply[3] == number;
    }
    validate(is_right, "a call got another's reply");
  };
  return measure(perform, budget);
}

}  // namespace farside::cli::bench
