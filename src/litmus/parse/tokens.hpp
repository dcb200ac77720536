#pragma once

// Splits a litmus file into tokens, and steps through them.

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "farside/types.hpp"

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

/// A word, a number, a symbol, or the end of the file.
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
struct SyntaxError {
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

/// A place among a file's tokens. It never moves past the last.
class Cursor {
 public:
  explicit Cursor(std::span<const Token> tokens) : rest_(tokens) {}

  [[nodiscard]] const Token& peek(std::size_t ahead = 0) const {
    return rest_[std::min(ahead, rest_.size() - 1)];
  }

  const Token& take() {
    const Token& token = rest_.front();
    if (rest_.size() > 1) rest_ = rest_.subspan(1);
    return token;
  }

  bool accept(std::string_view spelling) {
    const bool found = peek().is(spelling);
    if (found) take();
    return found;
  }

  void expect(std::string_view spelling);

  /// `what` describes the wanted thing to the user: "a location".
  [[noreturn]] void fail_expecting(std::string_view what) const;
  const Token& word(std::string_view what);

  /// Decimal or hexadecimal, perhaps negative, in 64 bits.
  Word integer();
  Rank node();

  /// `3` or `P3`.
  std::uint32_t thread();

 private:
  std::span<const Token> rest_;
};

/// Fails if there are more than `limit` of `things`.
void check_limit(const Token& at, std::size_t count, std::size_t limit, std::string_view things);

/// True for the letter and then digits, as in `r3`.
bool is_numbered(std::string_view text, std::string_view letter);

/// The 3 of `r3`. A huge number saturates.
std::uint32_t number_in(std::string_view numbered);

}  // namespace farside::litmus::syntax
