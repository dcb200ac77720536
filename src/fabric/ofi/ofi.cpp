#include "fabric/ofi/ofi.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "base/codec.hpp"
#include "base/system.hpp"
#include "fabric/ofi/endpoint.hpp"

namespace farside::fabric::ofi {
namespace {

/// A segment that peers name by its number in the `SegmentTable`.
class OfiSegment final : public Segment {
 public:
  OfiSegment(std::byte* address, std::uint16_t number) : address_(address), number_(number) {}

  [[nodiscard]] Place place() const override { return {address_, kUnregisteredKey}; }
  [[nodiscard]] std::string descriptor() const override { return base::encode(number_); }
  bool discard(std::size_t offset, std::size_t size) override {
    return madvise(address_ + offset, size, MADV_DONTNEED) == 0;
  }

 private:
  std::byte* address_;
  std::uint16_t number_;
};

class OfiFabric final : public Fabric {
 public:
  OfiFabric(Control& control, const Settings& settings)
      : control_(control), engine_(control, settings), progress_(engine_) {}

  bool wake_on_writes(detail::Sleepers& sleepers) override {
    const std::scoped_lock lock(engine_);
    engine_.segments().set_sleepers(sleepers);
    return true;
  }

  std::unique_ptr<Segment> allocate(std::size_t size, const Prepare& prepare) override {
    const std::scoped_lock lock(engine_);
    const std::uint16_t number = engine_.segments().add(size);
    std::byte* start = engine_.segments().find(number, 0, size);
    if (prepare) prepare({start, size});
    return std::make_unique<OfiSegment>(start, number);
  }

  std::unique_ptr<Memory> pin(std::span<std::byte> memory) override {
    return std::make_unique<UnregisteredMemory>(memory.data());
  }

  Window import(Rank owner, std::string_view descriptor, std::size_t size) override {
    const auto number = base::decode<std::uint16_t>(descriptor);
    if (owner != control_.rank()) return {.base = 0, .key = number};
    const std::scoped_lock lock(engine_);
    return {.base = reinterpret_cast<std::uintptr_t>(engine_.segments().find(number, 0, size))};
  }

  std::unique_ptr<Endpoint> open_endpoint() override {
    return std::make_unique<OfiEndpoint>(engine_, progress_, control_);
  }

  void shut_out(Rank peer) override {
    const std::scoped_lock lock(engine_);
    engine_.shut_out(peer);
  }

  std::string answer(Rank from, std::string_view request) override {
    const std::scoped_lock lock(engine_);
    progress_.resume_checks();
    engine_.on_connect_request(from, request);
    return {};
  }

 private:
  Control& control_;
  Engine engine_;
  Progress progress_;
};

}  // namespace

Settings settings_from_environment() {
  constexpr std::int64_t kDay = 86'400'000;
  constexpr std::int64_t kLastPort = 65535;
  Settings settings;
  if (const auto timeout = base::environment_number("FARSIDE_OFI_TIMEOUT_MS", 0, kDay)) {
    settings.timeout = std::chrono::milliseconds(*timeout);
  }
  const auto low = base::environment_number("FI_TCP_PORT_LOW_RANGE", 0, kLastPort).value_or(0);
  const auto high = base::environment_number("FI_TCP_PORT_HIGH_RANGE", low, kLastPort);
  if (low != 0 || high.value_or(0) != 0) {  // port 0 would let the kernel pick any
    settings.ports = {std::max(static_cast<int>(low), 1),
                      static_cast<int>(high.value_or(kLastPort))};
  }
  return settings;
}

std::unique_ptr<Fabric> open(Control& control) {
  return open_with(control, settings_from_environment());
}

std::unique_ptr<Fabric> open_with(Control& control, const Settings& settings) {
  return std::make_unique<OfiFabric>(control, settings);
}

std::chrono::milliseconds default_timeout(std::string_view address) {
  const bool loopback = address.starts_with("127.") || address == "::1";
  return std::chrono::seconds(loopback ? 0 : 30);
}

}  // namespace farside::fabric::ofi
