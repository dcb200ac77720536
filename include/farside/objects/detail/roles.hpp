#pragma once

#include <string_view>

#include "farside/error.hpp"
#include "farside/object.hpp"

namespace farside::detail {

/// Returns `rank`, which has a `role` such as "home". Throws UsageError if it is no participant.
Rank participant(const Object& object, std::string_view role, Rank rank);

/// Throws UsageError unless this node is `rank`, the one with the `role` that a method needs.
void check_caller(const Object& object, std::string_view role, Rank rank);

/// The nodes that a broadcast names, or every participant if it names none.
Peers receivers(const Object& object, Peers named);

/// Calls `send` on each of `receivers`. One that has failed does not keep the rest from hearing:
/// its error is thrown at the end.
template <class Receivers, class Send>
[[gnu::always_inline]] inline void send_to_each(const Receivers& receivers, Send send) {
  auto next = receivers.begin();
  try {
    while (next != receivers.end()) send(*next++);
  } catch (const PeerError&) {
    while (next != receivers.end()) {
      try {
        send(*next++);
      } catch (const PeerError&) {
        continue;  // the first error stands for all
      }
    }
    throw;
  }
}

}  // namespace farside::detail
