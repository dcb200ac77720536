#pragma once

#include <chrono>
#include <string>

namespace farside::fabric::ofi {

struct Settings {
  std::string provider = "tcp";
  /// How long a peer may leave a connection or a request unanswered. Zero is for ever.
  std::chrono::milliseconds timeout = std::chrono::seconds(10);
};

/// From FARSIDE_OFI_PROVIDER and FARSIDE_OFI_TIMEOUT_MS. Throws UsageError.
Settings settings_from_environment();

}  // namespace farside::fabric::ofi
