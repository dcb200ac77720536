#pragma once

#include <chrono>
#include <optional>
#include <string_view>

namespace farside::fabric::ofi {

struct Settings {
  /// Whether to see arrivals in the buffers, where the provider is known to allow it: see `Pipe`.
  bool peek = true;
  /// How long a peer may leave a connection or a request unanswered. Zero is for ever.
  std::optional<std::chrono::milliseconds> timeout = {};
};

/// For a node at `address`: 30 s; but for ever on loopback, where silence means a debugger and not
/// a cut.
std::chrono::milliseconds default_timeout(std::string_view address);

/// From FARSIDE_OFI_TIMEOUT_MS. Throws UsageError.
Settings settings_from_environment();

}  // namespace farside::fabric::ofi
