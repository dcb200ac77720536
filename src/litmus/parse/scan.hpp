#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace farside::litmus::syntax {

/// Compares without regard to ASCII letter case.
constexpr bool same_word(std::string_view left, std::string_view right) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  if (left.size() != right.size()) return false;
  for (std::size_t index = 0; index < left.size(); ++index) {
    if (lower(left[index]) != lower(right[index])) return false;
  }
  return true;
}

struct Token {
  enum class Kind : std::uint8_t { kWord, kNumber, kSymbol, kEnd };

  Kind kind = Kind::kEnd;
  std::string_view text;  ///< A part of the file, which also gives the token's place.

  [[nodiscard]] bool is(std::string_view spelling) const { return same_word(text, spelling); }
  [[nodiscard]] bool is_word() const { return kind == Kind::kWord; }
  [[nodiscard]] bool is_number() const { return kind == Kind::kNumber; }
  [[nodiscard]] bool is_end() const { return kind == Kind::kEnd; }

  /// The token as an error message names it.
  [[nodiscard]] std::string quoted() const;
};

/// What is wrong, and with which part of the file. `parse` turns it into a `ParseError`.
struct Fault {
  std::string_view where;
  std::string cause;
};

[[noreturn]] void fail(const Token& at, std::string cause);

/// A file without its blanks, comments, `Key=value` lines and trailer.
struct Scan {
  Token architecture;
  Token name;
  std::string description;
  std::vector<Token> tokens;  ///< From the opening brace on. The last is a `kEnd`.
};

/// The result borrows `text`.
Scan scan(std::string_view text);

}  // namespace farside::litmus::syntax
