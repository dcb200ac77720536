// A guest node's objects, regions and buffers, and the daemons that serve them.

#include <bit>

#include "check/guest/backend.hpp"
#include "core/registration.hpp"
#include "farside/error.hpp"

namespace farside::checker::guest {
namespace {

using detail::Address;

constexpr Address on(Rank rank) { return static_cast<Address>(rank) << detail::kRankShift; }

/// Flags by which the participants of a build signal to each other: a word for each of them on
/// every rank, which the program cannot see.
class Flags {
 public:
  Flags(const BuildRequest& build, Label purpose) : purpose_(purpose) {
    const std::string_view name = purpose == Label::kBuild ? "(built)" : "(let go)";
    const AllocationRequest request = {build.key + to_word(purpose), Text::of(name),
                                       limits::kMaxCheckedNodes * sizeof(Word), sizeof(Word), 0};
    start_ = call(Service::kAllocate, &request);
  }

  /// Sets this rank's flag on `ranks`. The put follows the thread's earlier puts to each of them.
  void raise(Word ranks) const {
    const Labelled labelled(purpose_);
    const Rank me = call(Service::kIdentity) % 256;
    constexpr Word kRaised = 1;
    for (; ranks != 0; ranks &= ranks - 1) {
      const Rank rank = std::countr_zero(ranks);
      call(Service::kPutValue, at(rank, me), &kRaised, sizeof kRaised, rank);
    }
  }

  [[nodiscard]] bool are_raised(Rank here, Word ranks) const {
    const Labelled labelled(purpose_);
    for (; ranks != 0; ranks &= ranks - 1) {
      if (call(Service::kLoad, at(here, std::countr_zero(ranks)), sizeof(Word)) == 0) return false;
    }
    return true;
  }

 private:
  [[nodiscard]] Address at(Rank host, Rank sender) const {
    return start_ + on(host) + sizeof(Word) * static_cast<Word>(sender);
  }

  Label purpose_;
  Address start_;
};

/// Keeps an object, a region or a buffer alive. For a buffer, the request is empty.
class AllocationOwnership final : public core::Ownership {
 public:
  AllocationOwnership(const BuildRequest& build, Address start,
                      std::shared_ptr<DaemonReference> reference)
      : build_(build), start_(start), reference_(std::move(reference)) {}
  AllocationOwnership(const AllocationOwnership&) = delete;
  AllocationOwnership& operator=(const AllocationOwnership&) = delete;

  ~AllocationOwnership() override {
    call(Service::kRelease, build_.key, start_);
    if (reference_) reference_->release();
  }

  [[nodiscard]] const BuildRequest& build() const { return build_; }

 private:
  BuildRequest build_;
  Address start_;
  std::shared_ptr<DaemonReference> reference_;
};

/// Keeps a buffer over the program's own memory registered.
class PinOwnership final : public core::Ownership {
 public:
  explicit PinOwnership(Node& node) : node_(node) {
    registration_->fabric_key = core::first_key(*registration_);
  }
  PinOwnership(const PinOwnership&) = delete;
  PinOwnership& operator=(const PinOwnership&) = delete;

  ~PinOwnership() override {
    if (core::find_lane(node_) != nullptr) node_.without_throwing([&] { node_.global_fence(); });
    registration_->fabric_key = 0;
  }

  [[nodiscard]] detail::Key key() const { return registration_->fabric_key; }

 private:
  Node& node_;
  detail::Registration* registration_ = new detail::Registration;  ///< Stale `Local`s look at it.
};

/// Lets a daemon wait for work, until every participant has released its object.
class GuestDaemon final : public Daemon {
 public:
  GuestDaemon(Node& node, const Failures& failures, const BuildRequest& build)
      : node_(node),
        failures_(failures),
        participants_(build.participants),
        released_(build, Label::kRelease) {}

 private:
  bool await_erased(bool /*needs_write*/, detail::Predicate ready, Where where) override {
    bool is_ready = false;
    node_.await(
        [&] {
          // An attempt chooses to test the predicate or the flags. If each read both, executions
          // that differ only in which flags are raised so far would be explored separately.
          if (Lane::current().choose(2, Label::kAwait) != 0) return is_ready = ready();
          const bool is_released = have_all_let_go();
          if (ready()) call(Service::kAbandon);
          return is_released;
        },
        {node_.rank()}, where);
    return is_ready;
  }

  /// A failed rank has let go once it is shut out. An attempt that allocated could change a block
  /// that another thread has had, and would then not count as one without effect.
  [[nodiscard]] bool have_all_let_go() const {
    const RankMask faulty = participants_ & failures_.faulty() & failures_.peers();
    if (!released_.are_raised(node_.rank(), participants_ & ~faulty)) return false;
    for (RankMask rest = faulty; rest != 0; rest &= rest - 1) {
      const Rank rank = std::countr_zero(rest);
      if (!released_.are_raised(node_.rank(), mask_of(rank)) &&
          !failures_.is_shut_out(rank, node_.rank())) {
        return false;
      }
    }
    return true;
  }

  Node& node_;
  const Failures& failures_;
  Word participants_;
  Flags released_;
};

}  // namespace

void DaemonReference::release() {
  if (is_held_.exchange(0) != 0) Flags(build_, Label::kRelease).raise(build_.daemons);
}

void build(Lane& lane, BuildRequest& request) {
  const Word error = lane.request(Label::kBuild, Service::kBuild, &request);
  if (error == 0) return;
  const Word size = *reinterpret_cast<const Word*>(error);
  throw UsageError(std::string(reinterpret_cast<const char*>(error + sizeof size), size));
}

core::Allocation Backend::enrol(core::Lane& caller, const core::Declaration& declaration) {
  auto& lane = static_cast<Lane&>(caller);
  failures_.throw_if_heard(mask_of(declaration.participants));
  BuildRequest request = {Text::of(declaration.name), Text::of(declaration.kind),
                          mask_of(declaration.participants), mask_of(declaration.hosts), job_};
  build(lane, request);

  core::Allocation allocation;
  Address start = 0;
  if (!declaration.hosts.empty()) {
    const AllocationRequest memory = {request.key,       request.name,
                                      declaration.bytes, declaration.element_size,
                                      request.hosts,     declaration.relaxed_ordering};
    start = lane.request(Label::kBuild, Service::kAllocate, &memory);
    allocation.starts.resize(static_cast<std::size_t>(node_.size()));
    for (const Rank host : declaration.hosts) allocation.starts[host] = start + on(host);
    allocation.local = place_at(allocation.starts[node_.rank()]);
  }
  std::shared_ptr<DaemonReference> reference;
  if (request.daemons != 0) {
    const std::scoped_lock lock(mutex_);
    reference = references_.emplace_back(std::make_shared<DaemonReference>(request));
  }
  allocation.ownership =
      std::make_unique<AllocationOwnership>(request, start, std::move(reference));
  if (abstraction_.is_on && declaration.name != abstraction_.real_object) {
    allocation.abstract_identity = request.key | 1;
  }

  failures_.await_build(request.key, request.participants);
  lane.queue_pairs.after_write();
  if (const Word others = request.participants & ~(Word{1} << node_.rank()); request.waits != 0) {
    const Flags built(request, Label::kBuild);
    const Labelled labelled(Label::kBuild);
    built.raise(others);
    // With a faulty participant, the build ends one way or the other.
    if ((request.participants & failures_.faulty()) == 0) {
      node_.await([&] { return built.are_raised(node_.rank(), others); }, declaration.participants,
                  lane.where);
    }
  }
  return allocation;
}

core::Allocation Backend::allocate(std::size_t bytes, std::size_t element_size,
                                   std::size_t /*alignment*/) {
  const AllocationRequest request = {0, {}, bytes, element_size, Word{1} << node_.rank()};
  const Address start = Lane::current().request(Label::kBuild, Service::kAllocate, &request);
  return {std::make_unique<AllocationOwnership>(BuildRequest(), start, nullptr),
          place_at(start + on(node_.rank()))};
}

core::Allocation Backend::pin(std::span<std::byte> memory) {
  Lane::current().request(Label::kBuild, Service::kRegister, memory.data(), memory.size());
  auto ownership = std::make_unique<PinOwnership>(node_);
  const detail::Place place = {
      place_at(kOrdinary + on(node_.rank()) + to_word(memory.data())).address, ownership->key()};
  return {std::move(ownership), place};
}

std::function<void()> Backend::as_daemon(const core::Ownership& object,
                                         std::function<void(Daemon&)> body) {
  const BuildRequest& served = static_cast<const AllocationOwnership&>(object).build();
  call(Service::kServe, served.key);
  return [this, served, body = std::move(body)] {
    GuestDaemon daemon(node_, failures_, served);
    body(daemon);
  };
}

}  // namespace farside::checker::guest
