#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "farside/types.hpp"

namespace farside::membership {

/// What a node tells `farside run`, a line at a time, on the pipe that FARSIDE_STATUS_FD names.
struct Status {
  enum class Kind : std::uint8_t {
    kJoining,
    kStarted,  ///< It is connected to the others.
    kFinished,
    kFailed,
    kAbandoned,  ///< Failed only because a peer did.
  };

  Rank rank = 0;
  Kind kind = Kind::kJoining;
  std::string cause;
};

/// One line with its newline, cut so that a write of it to a pipe is atomic.
std::string format_status(const Status& status);

/// Takes a line without its newline.
std::optional<Status> parse_status(std::string_view line);

/// Tells the launcher. False if there is none.
bool report_status(const Status& status) noexcept;

/// The launcher's pipe, or -1.
int status_descriptor() noexcept;

}  // namespace farside::membership
