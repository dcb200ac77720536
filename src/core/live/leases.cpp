// A live node's names and memory.

#include <fmt/core.h>

#include "base/ranks.hpp"
#include "core/live/live_host.hpp"
#include "farside/error.hpp"

namespace farside::core {

/// Gives something back once nothing that this node has posted can still reach it.
class LiveHost::LiveLease final : public Lease {
 public:
  struct Terms {
    std::function<void()> at_once;
    std::function<void()> when_quiet;
    ClaimId claim = 0;
    std::string name = {};
  };

  LiveLease(LiveHost& host, Terms terms)
      : host_(host.shared_from_this()), terms_(std::move(terms)) {}
  LiveLease(const LiveLease&) = delete;
  LiveLease& operator=(const LiveLease&) = delete;

  ~LiveLease() override {
    host_->node_.without_throwing([&] {
      if (terms_.at_once) terms_.at_once();
      host_->crew_.after_quiet(std::move(terms_.when_quiet));
      if (Lane* lane = find_lane(host_->node_)) host_->attend(*lane);
    });
  }

  [[nodiscard]] ClaimId claim() const { return terms_.claim; }
  [[nodiscard]] const std::string& name() const { return terms_.name; }

 private:
  std::shared_ptr<LiveHost> host_;
  Terms terms_;
};

ClaimId LiveHost::claim_of(const Lease& lease) {
  return static_cast<const LiveLease&>(lease).claim();
}

std::string LiveHost::name_of(const Lease& lease) {
  return static_cast<const LiveLease&>(lease).name();
}

Grant LiveHost::enrol(Lane& lane, const Declaration& declaration) {
  if (lane.batches > 0) lane.endpoint->send_held();
  check_health(declaration.participants);
  std::optional<Blocked> blocked(std::in_place, lane);
  const Waiting waiting(static_cast<Seat&>(lane).activity,
                        {.kind = Wait::Kind::kBuild, .name = declaration.name});
  const Deadline start = Deadline::clock::now();
  StallWatch stall;

  Directory::Enrolled enrolled = directory_.enrol(declaration, [&](const Ranks& missing) {
    if (!blocked) blocked.emplace(lane);  // news has overtaken its last verdict
    waiting.still_for(missing);
    attend(lane);
    check_not_cancelled(static_cast<Seat&>(lane));
    // One that fails after doing its part need not spoil the build. But the missing may have heard
    // of that first, and given up.
    constexpr std::chrono::milliseconds kGrace(500);
    check_health(Deadline::clock::now() - start < kGrace ? missing : declaration.participants);
    if (Deadline::clock::now() - start > options_.build_timeout) {
      throw UsageError(fmt::format(
          "{} did not build \"{}\" within {} ms; build it on every participant, or "
          "raise JobOptions::build_timeout",
          base::format_ranks(missing), declaration.name, options_.build_timeout.count()));
    }
    if (const std::optional<std::string> state = look_for_stall(stall, missing.front())) {
      blocked.reset();  // or a peer's probe finds this thread blocked, and building nothing
      throw UsageError(fmt::format(
          "rank {} never builds \"{}\": it {}, and every thread of the job is blocked; build the "
          "object on every participant, in the same order, or list the participants in its options",
          missing.front(), declaration.name, *state));
    }
  });

  const auto free_name = [this, name = declaration.name, claim = enrolled.claim,
                          is_object = declaration.hosts.empty()] {
    directory_.free_name(name, claim, is_object);
  };
  LiveLease::Terms terms{.at_once = free_name,
                         .when_quiet = [this, claim = enrolled.claim] { directory_.let_go(claim); },
                         .claim = enrolled.claim,
                         .name = declaration.name};
  return {std::make_unique<LiveLease>(*this, std::move(terms)), enrolled.local,
          std::move(enrolled.starts)};
}

Grant LiveHost::allocate(std::size_t bytes, std::size_t /*element_size*/, std::size_t alignment) {
  const Block block = arena_.allocate(bytes, alignment, {rank()});
  LiveLease::Terms terms{.when_quiet = [this, block] { arena_.free(block); }};
  return {std::make_unique<LiveLease>(*this, std::move(terms)), block.place, {}};
}

Grant LiveHost::pin(std::span<std::byte> memory) {
  std::shared_ptr<fabric::Memory> pinned = fabric_->pin(memory);
  const detail::Place place = pinned->place();
  detail::open_view(place, memory.size(), {});  // the caller has plain pointers into it
  LiveLease::Terms terms{.at_once =
                             [this] {
                               // The caller may free the memory next.
                               if (find_lane(node_) != nullptr)
                                 node_.without_throwing([&] { node_.global_fence(); });
                             },
                         .when_quiet = [pinned = std::move(pinned)]() mutable { pinned.reset(); }};
  return {std::make_unique<LiveLease>(*this, std::move(terms)), place, {}};
}

}  // namespace farside::core
