#include "fabric/verbs/verbs.hpp"

#include <algorithm>
#include <bit>
#include <mutex>
#include <utility>
#include <vector>

#include "base/codec.hpp"
#include "fabric/verbs/endpoint.hpp"
#include "fabric/verbs/memlock.hpp"
#include "fabric/verbs/responder.hpp"
#include "farside/error.hpp"

namespace farside::fabric::verbs {
namespace {

class VerbsSegment final : public Segment {
 public:
  explicit VerbsSegment(std::shared_ptr<Pages> pages) : pages_(std::move(pages)) {}

  [[nodiscard]] Place place() const override { return pages_->place(); }

  [[nodiscard]] std::string descriptor() const override {
    const Window window = pages_->window();
    return base::encode(std::pair(window.base, window.key));
  }

 private:
  std::shared_ptr<Pages> pages_;
};

class VerbsFabric final : public Fabric {
 public:
  VerbsFabric(Control& control, const Settings& settings)
      : control_(control),
        device_(settings),
        reply_order_(probe_atomics(device_)),
        responder_(device_) {}

  [[nodiscard]] std::string nic() const override { return device_.name(); }

  std::unique_ptr<Segment> allocate(std::size_t size, const Prepare& prepare) override {
    base::Mapping mapping(size);
    if (prepare) prepare({mapping.data(), size});
    auto pages = std::make_shared<Pages>(device_, std::move(mapping), Reach::kPeers);
    const std::scoped_lock lock(mutex_);
    return std::make_unique<VerbsSegment>(segments_.emplace_back(std::move(pages)));
  }

  std::unique_ptr<Memory> pin(std::span<std::byte> memory) override {
    return std::make_unique<Registration>(device_, memory, Reach::kThisNode);
  }

  Window import(Rank /*owner*/, std::string_view descriptor, std::size_t /*size*/) override {
    const auto [address, key] = base::decode<std::pair<std::uint64_t, std::uint64_t>>(descriptor);
    return {.base = address, .key = key};
  }

  std::unique_ptr<Endpoint> open_endpoint() override {
    return std::make_unique<VerbsEndpoint>(device_, control_, reply_order_);
  }

  void shut_out(Rank peer) override { responder_.shut_out(peer); }

  /// An empty request only asks whether this node is there.
  std::string answer(Rank from, std::string_view request) override {
    return request.empty() ? std::string() : responder_.answer(from, request);
  }

 private:
  Control& control_;
  Device device_;
  ReplyOrder reply_order_;
  std::mutex mutex_;
  /// A segment stays registered until the queue pairs that reach it have closed.
  std::vector<std::shared_ptr<Pages>> segments_;
  Responder responder_;
};

/// An estimate of the queues that a driver locks for both ends of a connection. It rounds each up
/// to a power of two, and to pages.
std::size_t bytes_per_connection(const Settings& settings) {
  constexpr std::size_t kHeaderBytes = 64;  // of a request, and the size of a completion
  const std::size_t depth = std::bit_ceil(static_cast<std::size_t>(settings.send_depth));
  const std::size_t request =
      std::bit_ceil(kHeaderBytes + static_cast<std::size_t>(settings.inline_limit));
  return depth * (request + kHeaderBytes) + 4 * base::page_size();
}

}  // namespace

Offer offer() try {
  const Settings settings = settings_from_environment();
  Offer own = {.networks = {}, .queue_pairs = UINT32_MAX, .connections = UINT32_MAX};
  for (const Choice& choice : choices(survey(), settings)) {
    own.networks.push_back(network_id(choice.network));
    own.queue_pairs =
        std::min(own.queue_pairs, static_cast<std::uint32_t>(choice.device.max_queue_pairs));
  }
  if (const std::optional<std::size_t> limit = memlock_limit()) {
    constexpr std::size_t kFirstRegistered = std::size_t{256} * 1024;  // a segment, and staging
    const std::size_t room = *limit - std::min(*limit, kFirstRegistered);
    own.connections = static_cast<std::uint32_t>(
        std::min<std::size_t>(room / bytes_per_connection(settings), UINT32_MAX));
  }
  return own;
} catch (const ResourceError&) {
  return {};
}

std::unique_ptr<Fabric> open(Control& control, std::optional<std::uint32_t> network) {
  Settings settings = settings_from_environment();
  settings.network = network;
  return open_with(control, settings);
}

std::unique_ptr<Fabric> open_with(Control& control, const Settings& settings) {
  return std::make_unique<VerbsFabric>(control, settings);
}

}  // namespace farside::fabric::verbs
