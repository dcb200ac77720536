#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <span>
#include <vector>

#include "base/tally.hpp"
#include "fabric/endpoint.hpp"
#include "fabric/shm/endpoint.hpp"
#include "farside/node.hpp"

namespace farside::core {

/// How this node reaches one segment of one node. A table of them is indexed by an address's top
/// bits. A segment that this node does not know has size 0.
struct alignas(32) Window {
  std::uint64_t base = 0;
  std::uint64_t size = 0;
  std::uint32_t key = 0;
};

/// One thread's operations towards one peer.
struct alignas(64) Traffic {
  base::Tally puts;
  base::Tally bytes_put;
  base::Tally gets;
  base::Tally bytes_got;
  base::Tally atomics;
};

/// An attached thread's state: all that its fast path reads. Only that thread touches it, except
/// where said.
struct alignas(64) Lane {
  /// The node, unless the next call has something to attend to first. Any thread may clear it.
  std::atomic<const Node*> open_to = nullptr;
  std::span<const Window> windows;
  fabric::shm::ShmEndpoint* shm = nullptr;  ///< The endpoint again, if it is of this type.
  fabric::Endpoint* endpoint = nullptr;
  std::vector<Traffic> traffic;    ///< By rank.
  std::uint32_t owner = 0;         ///< Marks this attachment's Work.
  bool changed_something = false;  ///< Since the current `await` attempt began.

  int index = 0;
  int batches = 0;
  int shields = 0;  ///< Open `without_throwing` scopes.
  std::exception_ptr kept_error;

  Node* node = nullptr;
  Lane* outer = nullptr;  ///< The same thread's lane in another job.

  /// Calls `use` with the endpoint, by its exact type where that saves a jump.
  template <class Use>
  [[gnu::always_inline]] auto with_endpoint(Use use) {
    return shm != nullptr ? use(*shm) : use(*endpoint);
  }

  [[nodiscard]] Work work(fabric::Ticket ticket, fabric::PeerMask peers) const {
    return Work({.ticket = ticket, .peers = peers, .owner = owner});
  }
};

/// The calling thread's newest lane, or null.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local Lane* current_lane;

/// The calling thread's lane on `node`, or null.
Lane* find_lane(const Node& node) noexcept;

Lane& enter_slowly(const Node& node, Where where);

/// The calling thread's lane on `node`, if it is the newest and has nothing to attend to; or null.
[[gnu::always_inline]] inline Lane* open_lane(const Node& node) {
  Lane* lane = current_lane;
  return lane != nullptr && lane->open_to.load(std::memory_order_relaxed) == &node ? lane : nullptr;
}

/// Starts every call: returns the calling thread's lane on `node`. Throws if it has none, or an
/// error was kept for it.
[[gnu::always_inline]] inline Lane& enter(const Node& node, Where where) {
  if (Lane* lane = open_lane(node)) [[likely]] {
    return *lane;
  }
  return enter_slowly(node, where);
}

/// Keeps `error` for the thread's next call, unless an earlier one is kept.
void keep_error(Lane& lane, std::exception_ptr error) noexcept;

}  // namespace farside::core
