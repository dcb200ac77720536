#pragma once

// What `farside check` and the program that it starts say to each other. The program inherits two
// descriptors: a file that holds the request, and a pipe for its notices.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "farside/check.hpp"

namespace farside::runtime {

inline constexpr const char* kRequestVariable = "FARSIDE_CHECK_REQUEST_FD";
inline constexpr const char* kNoticeVariable = "FARSIDE_CHECK_NOTICE_FD";

struct CheckRequest {
  CheckOptions options;
  std::uint64_t replayed_run = 0;  ///< Which call of `run`, from 0, `options.replay` is for.
};

std::string encode_request(const CheckRequest& request);

/// Throws UsageError if another version of Farside has encoded it.
CheckRequest decode_request(std::string_view bytes);

struct Notice {
  /// The framing and the number of kRefused never change, so that any two versions can disagree.
  enum class Kind : std::uint8_t {
    kRefused,     ///< The request is bad. The body says why.
    kUnmodelled,  ///< The program cannot be checked. The body says why.
    kStarted,     ///< `run` was called.
    kProgress,    ///< The body is `encode_progress`.
    kReport,      ///< The body is `encode_report`.
    kSkipped,     ///< The replay is for another call of `run`.
  };

  Kind kind = Kind::kRefused;
  std::string body = {};
};

std::string encode_notice(const Notice& notice);

/// Removes the first notice from `stream`, if all of it has arrived. Throws Error for garbage.
std::optional<Notice> take_notice(std::string& stream);

std::string encode_progress(const CheckProgress& progress);
CheckProgress decode_progress(std::string_view bytes);

}  // namespace farside::runtime
