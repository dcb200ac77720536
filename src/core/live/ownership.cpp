// How a node of a real job builds objects and regions, allocates buffers, and releases them.

#include <fmt/core.h>

#include "base/text.hpp"
#include "core/live/live_backend.hpp"
#include "core/registration.hpp"
#include "farside/error.hpp"

namespace farside::core {

/// Owns a name or memory. The memory is released once this node has nothing in flight to it.
class LiveBackend::LiveOwnership final : public Ownership {
 public:
  struct Parts {
    std::function<void()> at_once;
    std::function<void()> when_drained;
    ClaimId claim = 0;
    std::string name = {};
    detail::Place memory = {};  ///< On this node, with the fabric's key.
  };

  LiveOwnership(LiveBackend& backend, Parts parts)
      : backend_(backend.shared_from_this()), parts_(std::move(parts)) {
    if (parts_.memory.address != nullptr) registered_.emplace(parts_.memory, backend.sleepers_);
  }

  LiveOwnership(const LiveOwnership&) = delete;
  LiveOwnership& operator=(const LiveOwnership&) = delete;

  ~LiveOwnership() override {
    if (backend_->is_inherited()) return;
    registered_.reset();
    backend_->node_.without_throwing([&] {
      if (parts_.at_once) parts_.at_once();
      backend_->threads_.after_drain(std::move(parts_.when_drained));
      if (Lane* lane = find_lane(backend_->node_)) backend_->catch_up(*lane);
    });
  }

  static Allocation allocation(LiveBackend& backend, Parts parts,
                               std::vector<detail::Address> starts = {}) {
    auto ownership = std::make_unique<LiveOwnership>(backend, std::move(parts));
    const detail::Place local =
        ownership->registered_ ? ownership->registered_->place() : detail::Place();
    return {std::move(ownership), local, std::move(starts)};
  }

  [[nodiscard]] ClaimId claim() const { return parts_.claim; }
  [[nodiscard]] const std::string& name() const { return parts_.name; }

 private:
  std::shared_ptr<LiveBackend> backend_;
  Parts parts_;
  std::optional<ScopedRegistration> registered_;
};

ClaimId LiveBackend::claim_of(const Ownership& ownership) {
  return static_cast<const LiveOwnership&>(ownership).claim();
}

std::string LiveBackend::name_of(const Ownership& ownership) {
  return static_cast<const LiveOwnership&>(ownership).name();
}

Allocation LiveBackend::enrol(Lane& lane, const Declaration& declaration) {
  if (lane.batches > 0) lane.endpoint->send_held();
  check_health(declaration.participants);
  Blocked blocked(deadlocks_, static_cast<ThreadSlot&>(lane), Blocked::Role::kBuilds);
  const PublishedWait waiting(static_cast<ThreadSlot&>(lane).status,
                              {.kind = Wait::Kind::kBuild, .name = declaration.name});
  const Deadline start = Deadline::clock::now();

  Directory::Enrolled enrolled = directory_.enrol(declaration, [&](const Ranks& missing) {
    waiting.set_missing(missing);
    catch_up(lane);
    check_not_cancelled(static_cast<ThreadSlot&>(lane));
    // A participant that fails after announcing need not spoil the build. But the missing ones may
    // have heard of the failure first and given up, so after a grace period any failure counts.
    constexpr std::chrono::milliseconds kGrace(500);
    check_health(Deadline::clock::now() - start < kGrace ? missing : declaration.participants);
    if (Deadline::clock::now() - start > options_.build_timeout) {
      throw UsageError(fmt::format(
          "{} did not build \"{}\" within {} ms; build it on every participant, or "
          "raise JobOptions::build_timeout",
          base::format_ranks(missing), declaration.name, options_.build_timeout.count()));
    }
    if (const std::optional<std::string> waits = blocked.poll()) {
      throw UsageError(fmt::format(
          "rank {} never builds \"{}\", and every thread of the job is waiting ({}); build the "
          "object on every participant, in the same order, or list the participants in its "
          "options. If one of those awaits is watching a clock, raise JobOptions::stall_timeout",
          missing.front(), declaration.name, *waits));
    }
    return deadlocks_.longest_sleep();
  });

  const auto forget = [this, name = declaration.name, claim = enrolled.claim,
                       starts = enrolled.starts] {
    for (const detail::Address first : starts) windows_.close(first);
    directory_.free_name(name, claim, starts.empty());
  };
  return LiveOwnership::allocation(
      *this,
      {.at_once = forget,
       .when_drained = [this, claim = enrolled.claim] { directory_.let_go(claim); },
       .claim = enrolled.claim,
       .name = declaration.name,
       .memory = enrolled.local},
      std::move(enrolled.starts));
}

Allocation LiveBackend::allocate(std::size_t bytes, std::size_t /*element_size*/,
                                 std::size_t alignment) {
  const Block block = arena_.allocate(bytes, alignment, {rank()});
  return LiveOwnership::allocation(
      *this, {.when_drained = [this, block] { arena_.free(block); }, .memory = block.place});
}

Allocation LiveBackend::pin(std::span<std::byte> memory) {
  std::shared_ptr<fabric::Memory> pinned = fabric_->pin(memory);
  const detail::Place place = pinned->place();

  const auto fence = [this] {  // the caller may free the memory next
    if (find_lane(node_) != nullptr) node_.without_throwing([&] { node_.global_fence(); });
  };
  auto unpin = [pinned = std::move(pinned)]() mutable { pinned.reset(); };
  Allocation allocation = LiveOwnership::allocation(
      *this, {.at_once = fence, .when_drained = std::move(unpin), .memory = place});
  detail::open_view(allocation.local, memory.size(), {});  // the caller has plain pointers into it
  return allocation;
}

}  // namespace farside::core
