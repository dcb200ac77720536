// The lexical grammar. The tokens are then parsed by recursive descent, which can say what it
// expected and why.

#include "litmus/parse/tokens.hpp"

#include <fmt/core.h>
#include <tao/pegtl/ascii.hpp>
#include <tao/pegtl/memory_input.hpp>
#include <tao/pegtl/parse.hpp>
#include <tao/pegtl/rules.hpp>
#include <tao/pegtl/utf8.hpp>

#include <charconv>

#include "litmus/parse/parse.hpp"

namespace farside::litmus::syntax {
namespace {

namespace peg = tao::pegtl;
using Input = peg::memory_input<peg::tracking_mode::lazy, peg::eol::lf_crlf, const char*>;

using CommentStart = peg::string<'(', '*'>;
using CommentEnd = peg::string<'*', ')'>;
using RestOfLine = peg::star<peg::not_one<'\r', '\n'>>;
using Blank = peg::sor<peg::one<' ', '\t'>, peg::utf8::one<0xA0, 0xFEFF>>;
using Gap = peg::star<peg::sor<peg::space, Blank, peg::seq<peg::one<'#'>, RestOfLine>>>;
using Printable = peg::utf8::ranges<0x21, 0x7E, 0xA1, 0x10FFFF>;

using Identifier = peg::seq<peg::identifier_first, peg::star<peg::identifier_other>>;
using Number = peg::seq<peg::digit, peg::star<peg::identifier_other>>;
using Symbol = peg::sor<peg::seq<peg::one<':', '=', '!', '<', '>'>, peg::one<'='>>,
                        peg::string<'=', '>'>, peg::string<'<', '>'>, peg::string<'/', '\\'>,
                        peg::string<'\\', '/'>, peg::utf8::any, peg::any>;
using End = peg::sor<peg::eof, peg::two<'<'>>;

using Name = peg::plus<peg::not_at<peg::sor<Blank, peg::one<'"', '(', '{', ';'>>>, Printable>;
using Quotation = peg::seq<peg::one<'"'>, peg::until<peg::one<'"'>>>;
using Setting = peg::seq<Identifier, peg::star<Blank>, peg::one<'='>, RestOfLine>;

/// What `Rule` matches at the front of the input, or nothing.
template <typename Rule>
std::string_view take(Input& input) {
  const char* const start = input.current();
  peg::parse<Rule, peg::nothing, peg::normal, peg::apply_mode::nothing, peg::rewind_mode::required>(
      input);
  return {start, input.current()};
}

template <typename Rule>
bool skip(Input& input) {
  return !take<Rule>(input).empty();
}

/// Comments nest. A counter follows them, so that no depth can exhaust the stack.
void skip_gaps(Input& input) {
  for (;;) {
    skip<Gap>(input);
    const Token opening{Token::Kind::kSymbol, take<CommentStart>(input)};
    if (opening.text.empty()) return;
    for (std::size_t depth = 1; depth > 0;) {
      if (skip<CommentStart>(input)) {
        ++depth;
      } else if (skip<CommentEnd>(input)) {
        --depth;
      } else if (!skip<peg::any>(input)) {
        fail(opening, "this comment has no closing '*)'");
      }
    }
  }
}

Token next_token(Input& input) {
  skip_gaps(input);
  const char* const start = input.current();
  if (skip<Identifier>(input)) return {Token::Kind::kWord, {start, input.current()}};
  if (skip<Number>(input)) return {Token::Kind::kNumber, {start, input.current()}};
  if (peg::parse<End>(input)) return {Token::Kind::kEnd, {start, start}};
  return {Token::Kind::kSymbol, take<Symbol>(input)};
}

/// The text as one line of valid UTF-8.
std::string tidy(std::string_view text) {
  std::string line;
  Input input(text.data(), text.size(), "");
  while (!input.empty()) {
    if (skip<peg::plus<peg::sor<peg::space, Blank>>>(input)) {
      line += ' ';
    } else if (const std::string_view letter = take<Printable>(input); !letter.empty()) {
      line += letter;
    } else {
      input.bump();
      line += "\uFFFD";
    }
  }
  return line;
}

/// Like herd7, passes over whatever else stands before the brace.
std::string read_description(Input& input) {
  std::string description;
  for (skip_gaps(input); !input.empty() && input.peek_char() != '{'; skip_gaps(input)) {
    const std::string_view quotation = take<Quotation>(input);
    if (quotation.empty()) {
      skip<peg::sor<Setting, Identifier, peg::any>>(input);
    } else if (description.empty()) {
      description = tidy(quotation.substr(1, quotation.size() - 2));
    }
  }
  return description;
}

}  // namespace

std::string Token::quoted() const {
  constexpr std::size_t kShownBytes = 40;
  if (is_end()) return "the end of the file";
  Input input(text.data(), text.size(), "");
  if (!text.empty() && !skip<Printable>(input)) {
    return fmt::format("the byte {:#04x}", static_cast<unsigned char>(text.front()));
  }
  return fmt::format("'{}{}'", text.substr(0, kShownBytes), text.size() > kShownBytes ? "..." : "");
}

void fail(const Token& at, std::string cause) { throw SyntaxError{at.text, std::move(cause)}; }

Scan scan(std::string_view text) {
  Input input(text.data(), text.size(), "");
  Scan result;
  result.architecture = next_token(input);
  skip<peg::star<Blank>>(input);
  result.name = {Token::Kind::kWord, take<Name>(input)};
  result.description = read_description(input);
  do {
    result.tokens.push_back(next_token(input));
  } while (!result.tokens.back().is_end());
  return result;
}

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
