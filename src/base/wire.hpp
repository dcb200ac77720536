#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace farside::base {

/// Builds a control message from numbers and byte strings.
class Writer {
 public:
  Writer& number(std::uint64_t value);
  Writer& text(std::string_view value);

  [[nodiscard]] std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

/// Takes one apart, in the same order. Throws Error if the message ends early.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  std::uint64_t number();
  /// Points into the message.
  std::string_view text();

 private:
  std::string_view take(std::uint64_t size);

  std::string_view rest_;
};

}  // namespace farside::base
