#pragma once

#include <optional>
#include <span>

#include "fabric/endpoint.hpp"
#include "farside/object.hpp"
#include "farside/work.hpp"

namespace farside::core {

/// Set in the `owner` of a lane that has a simulator, and so in its Work.
inline constexpr std::uint32_t kSimulated = 1U << 31;

/// Stands in for one thread's CPU under the checker, as its endpoint does for the NIC. Its memory
/// has no key, so even inline accesses come here.
class Simulator {
 public:
  virtual ~Simulator() = default;

  virtual void load(void* to, detail::Place from, std::size_t size) = 0;
  virtual void store(detail::Place to, const void* from, std::size_t size) = 0;
  virtual Word update(detail::Place at, fabric::Atomic operation) = 0;
  /// A plain pointer to that place.
  virtual void* view(detail::Place at) = 0;
  virtual void memory_fence() = 0;

  /// Towards one peer, or all.
  virtual void global_fence(std::optional<Rank> peer) = 0;

  /// A ticket for exactly the operations of both.
  virtual fabric::Ticket both(fabric::Ticket a, fabric::Ticket b) = 0;

  /// The index of a Work that is done, or nothing if the deadline comes first.
  virtual std::optional<std::size_t> wait(std::span<const Work> works, Deadline deadline) = 0;

  /// For a scope that asked to be followed.
  virtual void end_call(const Call& call) noexcept = 0;
};

}  // namespace farside::core
