#pragma once

// The interface between the core and whatever moves the bytes. A fabric is correct if it shows no
// outcome that the memory model forbids. The core has checked ranks, bounds and alignment by the
// time that it calls one.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "farside/detail/access.hpp"
#include "farside/detail/sleepers.hpp"
#include "farside/types.hpp"

namespace farside::fabric {

class Endpoint;

/// The services that the job's control plane provides to a fabric. Thread-safe.
class Control {
 public:
  virtual ~Control() = default;

  [[nodiscard]] virtual Rank rank() const = 0;
  [[nodiscard]] virtual Rank size() const = 0;

  /// Sends `request` to `Fabric::answer` on `peer`, which may be this node, and returns or throws
  /// what that does. Never call it from `Fabric::answer`.
  virtual std::string ask(Rank peer, std::string_view request) = 0;

  /// Throws PeerError if `peer` or this node has failed. A waiting loop calls it now and then.
  virtual void check(Rank peer) const = 0;

  /// The numeric IP address at which the other nodes reach this one.
  [[nodiscard]] virtual std::string address() const { return "127.0.0.1"; }

  /// False while `peer`'s process is known not to run: stopped, or starved. Its silence on the data
  /// path then says nothing about the network. Never blocks.
  [[nodiscard]] virtual bool is_running(Rank /*peer*/) const { return true; }

  /// The fabric has lost its connection to `peer` for good, so the job must count it as failed. On
  /// an attached thread it waits until the job has agreed on that, or has evicted this node.
  virtual void lose(Rank /*peer*/, std::string_view /*cause*/) {}

  /// The fabric can shut `peer` out only by killing its process, and is about to.
  virtual void before_killing(Rank /*peer*/, std::string_view /*reason*/) {}
};

/// Registered memory of this node. Destroying it deregisters it.
class Memory {
 public:
  virtual ~Memory() = default;

  /// The start of the memory, with a key that is never 0.
  [[nodiscard]] virtual detail::Place place() const = 0;
};

/// The key of all memory on a fabric that copies with the CPU, and so registers nothing.
inline constexpr detail::Key kUnregisteredKey = 1;

/// What `Fabric::pin` returns on such a fabric.
class UnregisteredMemory final : public Memory {
 public:
  explicit UnregisteredMemory(std::byte* start) : start_(start) {}

  [[nodiscard]] detail::Place place() const override { return {start_, kUnregisteredKey}; }

 private:
  std::byte* start_;
};

/// Registered memory that the fabric owns and that peers can reach.
class Segment : public Memory {
 public:
  /// What a peer's `Fabric::import` needs.
  [[nodiscard]] virtual std::string descriptor() const = 0;

  /// The same for a window through which puts may land in any order. A remote fence, a flush, a get
  /// and an atomic still follow them. Not thread-safe. Throws ResourceError.
  [[nodiscard]] virtual std::string relaxed_descriptor() { return descriptor(); }

  /// Gives whole pages that nobody is using back to the kernel, which zeroes them. False if the
  /// fabric must keep them.
  [[nodiscard]] virtual bool discard(std::size_t /*offset*/, std::size_t /*size*/) { return false; }
};

/// How this node reaches a segment: offset n is `Target{base + n, key, rank}`.
struct Window {
  std::uint64_t base = 0;
  std::uint64_t key = 0;
};

/// A window onto the first `size` bytes of a `Reservation`.
struct Prefix {
  Window window;
  std::size_t size = 0;
};

/// How much of a `Reservation` is registered from the start.
inline constexpr std::size_t kFirstPrefixBytes = std::size_t{64} << 10;

/// Zeroed pages that the CPU may use at once, and that are registered only as far as operations
/// reach into them. Thread-safe.
class Reservation {
 public:
  virtual ~Reservation() = default;

  [[nodiscard]] virtual std::byte* address() const = 0;

  /// As `Segment`'s, for the first `kFirstPrefixBytes`. Throws ResourceError.
  [[nodiscard]] virtual std::string descriptor(bool is_relaxed) = 0;

  /// A key for this node's own use of the bytes before `end`. Throws ResourceError.
  [[nodiscard]] virtual detail::Key key_up_to(const std::byte* end) = 0;

  /// The start of the memory. No endpoint takes its key, which only leads back here through `of`.
  [[nodiscard]] detail::Place place() const {
    return {address(), kMark | reinterpret_cast<std::uintptr_t>(this)};
  }

  /// Null for the key of any other memory.
  [[nodiscard]] static Reservation* of(detail::Key key) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (key & kMark) != 0 ? reinterpret_cast<Reservation*>(key & ~kMark) : nullptr;
  }

 private:
  static constexpr detail::Key kMark = detail::Key{1} << 63;
};

/// Called on a new segment's pages before anything has touched or pinned them.
using Prepare = std::function<void(std::span<std::byte> pages)>;

/// One node's use of a transport. Thread-safe. It outlives the memory and endpoints that it makes.
class Fabric {
 public:
  virtual ~Fabric() = default;

  /// The RDMA device that moves the bytes; empty if the CPU does.
  [[nodiscard]] virtual std::string nic() const { return {}; }

  /// True if its endpoints are direct: a peer's CPU writes this node's memory.
  [[nodiscard]] virtual bool is_direct() const { return false; }

  /// Has the fabric wake `sleepers`, which must outlive it, after each write to this node's memory.
  /// Returns false if it cannot see every write.
  virtual bool wake_on_writes(detail::Sleepers& /*sleepers*/) { return is_direct(); }

  /// Zeroed and page-aligned; `size` is a whole number of pages. Throws ResourceError.
  virtual std::unique_ptr<Segment> allocate(std::size_t size, const Prepare& prepare = {}) = 0;

  /// The same, for more than `kFirstPrefixBytes`. It lasts until `release`, or as long as the
  /// fabric. Null if `allocate` pins nothing, and so serves as well.
  virtual Reservation* reserve(std::size_t /*size*/, const Prepare& /*prepare*/) { return nullptr; }

  /// Nobody may be using the reservation, and nothing may be on its way there.
  virtual void release(Reservation& /*reservation*/) {}

  /// Has `owner` register at least the first `size` bytes of a reservation. Earlier windows onto it
  /// stay valid. Throws ResourceError or PeerError.
  virtual Prefix extend(Rank owner, std::string_view descriptor, std::size_t size) {
    return {import(owner, descriptor, size), size};
  }

  /// Registers the caller's memory for local use. Throws ResourceError.
  virtual std::unique_ptr<Memory> pin(std::span<std::byte> memory) = 0;

  /// Makes a segment of `owner`, which may be this node, reachable for as long as the fabric lives.
  virtual Window import(Rank owner, std::string_view descriptor, std::size_t size) = 0;

  virtual std::unique_ptr<Endpoint> open_endpoint() = 0;

  /// `peer` has failed. Once this returns, nothing from it takes effect in this node's memory, now
  /// or later. It may be called twice, even by two threads at once, but never on the control
  /// thread. It takes a bounded time, whatever `peer` does.
  virtual void shut_out(Rank /*peer*/) {}

  /// Gives up this node's access to `peer`'s memory, because one of them has failed or this one is
  /// leaving. It serves a fabric whose `shut_out` needs the other side's help, and never waits.
  virtual void withdraw_from(Rank /*peer*/) noexcept {}

  /// Answers a peer's `Control::ask`. Runs on the control thread, so it must not wait for a peer.
  virtual std::string answer(Rank from, std::string_view request) = 0;
};

}  // namespace farside::fabric
