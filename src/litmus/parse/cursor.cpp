#include "litmus/parse/cursor.hpp"

#include <fmt/core.h>

#include <charconv>

#include "litmus/parse/parse.hpp"

namespace farside::litmus::syntax {

void Cursor::expect(std::string_view spelling) {
  if (!accept(spelling)) fail_expecting(fmt::format("'{}'", spelling));
}

void Cursor::fail_expecting(std::string_view what) const {
  fail(peek(), fmt::format("expected {}, found {}", what, peek().quoted()));
}

const Token& Cursor::word(std::string_view what) {
  if (!peek().is_word()) fail_expecting(what);
  check_limit(peek(), peek().text.size(), kMaxNameBytes, "bytes in a name");
  return take();
}

Word Cursor::integer() {
  const bool negative = accept("-");
  if (!peek().is_number()) fail_expecting("a number");
  const Token& token = take();
  const bool is_hex = same_word(token.text.substr(0, 2), "0x");
  const std::string_view digits = token.text.substr(is_hex ? 2 : 0);
  const char* const last = digits.data() + digits.size();
  Word value = 0;
  const auto [end, error] = std::from_chars(digits.data(), last, value, is_hex ? 16 : 10);
  if (end != last || digits.empty()) fail(token, token.quoted() + " is not a number");
  if (error != std::errc{} || (negative && value > Word{1} << 63)) {
    fail(token, token.quoted() + " does not fit in 64 bits");
  }
  return negative ? -value : value;
}

Rank Cursor::node() {
  const Token& token = peek();
  if (!token.is_number()) fail_expecting("the number of a node");
  const Word number = integer();
  if (number >= kMaxNodes) fail(token, fmt::format("nodes are numbered 0 to {}", kMaxNodes - 1));
  return static_cast<Rank>(number);
}

std::uint32_t Cursor::thread() {
  const Token& token = peek();
  if (!token.is_number() && !is_numbered(token.text, "P")) fail_expecting("a thread, such as P0");
  const Word number = token.is_number() ? integer() : number_in(take().text);
  if (number >= kMaxThreads) {
    fail(token, fmt::format("threads are numbered 0 to {}", kMaxThreads - 1));
  }
  return static_cast<std::uint32_t>(number);
}

void check_limit(const Token& at, std::size_t count, std::size_t limit, std::string_view things) {
  if (count > limit) fail(at, fmt::format("more than {} {}, which is the limit", limit, things));
}

bool is_numbered(std::string_view text, std::string_view letter) {
  return text.size() > 1 && same_word(text.substr(0, 1), letter) &&
         text.find_first_not_of("0123456789", 1) == std::string_view::npos;
}

std::uint32_t number_in(std::string_view numbered) {
  std::uint32_t number = model::kNone;
  std::from_chars(numbered.data() + 1, numbered.data() + numbered.size(), number);
  return number;
}

}  // namespace farside::litmus::syntax
