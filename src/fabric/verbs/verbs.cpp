#include "fabric/verbs/verbs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <tuple>
#include <utility>
#include <vector>

#include "base/codec.hpp"
#include "base/system.hpp"
#include "fabric/verbs/endpoint.hpp"
#include "fabric/verbs/memory.hpp"
#include "fabric/verbs/reservation.hpp"
#include "fabric/verbs/responder.hpp"
#include "farside/error.hpp"

namespace farside::fabric::verbs {
namespace {

template <class Setting>
void read_setting(Setting& setting, const char* variable, int least, int most) {
  if (const auto value = base::environment_number(variable, least, most)) {
    setting = static_cast<int>(*value);
  }
}

/// The address, rkey and ordering that `describe` has encoded.
using Described = std::tuple<std::uint64_t, std::uint64_t, bool>;

/// Starts a request for a longer prefix of a reservation. No request to connect starts with it.
constexpr char kExtend = 'x';

/// A segment that peers name by its address and its rkey.
class VerbsSegment final : public Segment {
 public:
  VerbsSegment(const Device& device, std::shared_ptr<RegisteredPages> pages)
      : device_(device), pages_(std::move(pages)) {}

  [[nodiscard]] Place place() const override { return pages_->place(); }

  [[nodiscard]] std::string descriptor() const override {
    return describe(pages_->window(), false);
  }
  [[nodiscard]] std::string relaxed_descriptor() override {
    return describe(pages_->relaxed_window(device_), true);
  }

 private:
  const Device& device_;
  std::shared_ptr<RegisteredPages> pages_;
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
    auto pages = std::make_shared<RegisteredPages>(device_, std::move(mapping), Access::kRemote);
    const std::scoped_lock lock(mutex_);
    return std::make_unique<VerbsSegment>(device_, segments_.emplace_back(std::move(pages)));
  }

  Reservation* reserve(std::size_t size, const Prepare& prepare) override {
    base::Mapping mapping(size);
    if (prepare) prepare({mapping.data(), size});
    auto made = std::make_shared<VerbsReservation>(device_, std::move(mapping));
    const std::scoped_lock lock(mutex_);
    return (reservations_[reinterpret_cast<std::uintptr_t>(made->address())] = made).get();
  }

  void release(Reservation& reservation) override {
    const std::scoped_lock lock(mutex_);
    reservations_.erase(reinterpret_cast<std::uintptr_t>(reservation.address()));
  }

  Prefix extend(Rank owner, std::string_view descriptor, std::size_t size) override {
    const auto [address, first_key, is_relaxed] = base::decode<Described>(descriptor);
    const auto [key, registered] = base::decode<std::tuple<std::uint64_t, std::size_t>>(
        control_.ask(owner, kExtend + base::encode(std::tuple(address, size, is_relaxed))));
    return {{.base = address, .key = key}, registered};
  }

  std::unique_ptr<Memory> pin(std::span<std::byte> memory) override {
    return std::make_unique<Registration>(device_, memory, Access::kLocal);
  }

  Window import(Rank /*owner*/, std::string_view descriptor, std::size_t /*size*/) override {
    const auto [address, key, is_relaxed] = base::decode<Described>(descriptor);
    if (is_relaxed) device_.note_relaxed_target();
    return {.base = address, .key = key};
  }

  std::unique_ptr<Endpoint> open_endpoint() override {
    return std::make_unique<VerbsEndpoint>(device_, control_, reply_order_);
  }

  void shut_out(Rank peer) override { responder_.shut_out(peer); }

  /// An empty request only asks whether this node is there.
  std::string answer(Rank from, std::string_view request) override {
    if (request.starts_with(kExtend)) return answer_extend(request.substr(1));
    return request.empty() ? std::string() : responder_.answer(from, request);
  }

 private:
  std::string answer_extend(std::string_view request) {
    const auto [address, size, is_relaxed] =
        base::decode<std::tuple<std::uint64_t, std::size_t, bool>>(request);
    std::unique_lock lock(mutex_);
    const auto found = reservations_.find(address);
    if (found == reservations_.end()) throw ResourceError("the region has been destroyed");
    const std::shared_ptr<VerbsReservation> reservation = found->second;
    lock.unlock();
    const Prefix prefix = reservation->extend(size, is_relaxed);
    return base::encode(std::tuple(prefix.window.key, prefix.size));
  }

  Control& control_;
  Device device_;
  ReplyOrder reply_order_;
  std::mutex mutex_;
  /// A segment stays registered until the queue pairs that reach it have closed.
  std::vector<std::shared_ptr<RegisteredPages>> segments_;
  std::map<std::uint64_t, std::shared_ptr<VerbsReservation>> reservations_;  ///< By address.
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

Settings settings_from_environment() {
  Settings settings;
  settings.device = base::environment("FARSIDE_VERBS_DEVICE");
  read_setting(settings.port, "FARSIDE_VERBS_PORT", 1, 255);
  read_setting(settings.gid_index, "FARSIDE_VERBS_GID_INDEX", 0, 255);
  read_setting(settings.pkey_index, "FARSIDE_VERBS_PKEY_INDEX", 0, 65535);
  read_setting(settings.in_order, "FARSIDE_VERBS_IN_ORDER", 0, 1);
  read_setting(settings.mtu, "FARSIDE_VERBS_MTU", 256, 4096);
  read_setting(settings.send_depth, "FARSIDE_VERBS_SEND_DEPTH", 4, 16384);
  read_setting(settings.inline_limit, "FARSIDE_VERBS_INLINE_LIMIT", 0, 1024);
  read_setting(settings.read_depth, "FARSIDE_VERBS_READ_DEPTH", 1, 255);
  read_setting(settings.timeout, "FARSIDE_VERBS_TIMEOUT", 1, 31);
  read_setting(settings.service_level, "FARSIDE_VERBS_SERVICE_LEVEL", 0, 15);
  read_setting(settings.traffic_class, "FARSIDE_VERBS_TRAFFIC_CLASS", 0, 255);
  if (!std::has_single_bit(static_cast<unsigned>(settings.mtu))) {
    throw UsageError(fmt::format(
        "FARSIDE_VERBS_MTU is \"{}\"; set it to 256, 512, 1024, 2048 or 4096", settings.mtu));
  }
  return settings;
}

Offer offer() try {
  const Settings settings = settings_from_environment();
  Offer own = {.networks = {}, .queue_pairs = UINT32_MAX, .connections = UINT32_MAX};
  for (const PortChoice& choice : best_ports(query_devices(), settings)) {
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
