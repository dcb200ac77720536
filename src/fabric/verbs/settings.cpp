#include "fabric/verbs/settings.hpp"

#include <fmt/core.h>

#include <bit>

#include "base/system.hpp"
#include "farside/error.hpp"

namespace farside::fabric::verbs {
namespace {

template <class Setting>
void take(Setting& setting, const char* variable, int least, int most) {
  if (const auto value = base::environment_number(variable, least, most)) {
    setting = static_cast<int>(*value);
  }
}

}  // namespace

Settings settings_from_environment() {
  Settings settings;
  settings.device = base::environment("FARSIDE_VERBS_DEVICE");
  take(settings.port, "FARSIDE_VERBS_PORT", 1, 255);
  take(settings.gid_index, "FARSIDE_VERBS_GID_INDEX", 0, 255);
  take(settings.pkey_index, "FARSIDE_VERBS_PKEY_INDEX", 0, 65535);
  take(settings.in_order, "FARSIDE_VERBS_IN_ORDER", 0, 1);
  take(settings.mtu, "FARSIDE_VERBS_MTU", 256, 4096);
  take(settings.send_depth, "FARSIDE_VERBS_SEND_DEPTH", 4, 16384);
  take(settings.inline_limit, "FARSIDE_VERBS_INLINE_LIMIT", 0, 1024);
  take(settings.read_depth, "FARSIDE_VERBS_READ_DEPTH", 1, 255);
  take(settings.timeout, "FARSIDE_VERBS_TIMEOUT", 1, 31);
  take(settings.service_level, "FARSIDE_VERBS_SERVICE_LEVEL", 0, 15);
  take(settings.traffic_class, "FARSIDE_VERBS_TRAFFIC_CLASS", 0, 255);
  if (!std::has_single_bit(static_cast<unsigned>(settings.mtu))) {
    throw UsageError(fmt::format(
        "FARSIDE_VERBS_MTU is \"{}\"; set it to 256, 512, 1024, 2048 or 4096", settings.mtu));
  }
  return settings;
}

}  // namespace farside::fabric::verbs
