#pragma once

#include <algorithm>
#include <span>

#include "farside/types.hpp"
#include "litmus/parse/scan.hpp"

namespace farside::litmus::syntax {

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
