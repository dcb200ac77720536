#include "fabric/ofi/settings.hpp"

#include "base/system.hpp"

namespace farside::fabric::ofi {

std::chrono::milliseconds default_timeout(std::string_view address) {
  const bool loopback = address.starts_with("127.") || address == "::1";
  return std::chrono::seconds(loopback ? 0 : 30);
}

Settings settings_from_environment() {
  constexpr std::int64_t kDay = 86'400'000;
  Settings settings;

  if (const auto timeout = base::environment_number("FARSIDE_OFI_TIMEOUT_MS", 0, kDay)) {
    settings.timeout = std::chrono::milliseconds(*timeout);
  }
  return settings;
}

}  // namespace farside::fabric::ofi
