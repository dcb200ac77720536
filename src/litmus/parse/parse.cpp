#include "litmus/parse/parse.hpp"

#include <fmt/core.h>

#include "litmus/parse/sections.hpp"
#include "litmus/spelling.hpp"

namespace farside::litmus {
namespace syntax {
namespace {

Architecture architecture_of(const Token& token) {
  for (std::size_t index = 0; index < kArchitectures.size(); ++index) {
    if (token.is(kArchitectures[index])) return static_cast<Architecture>(index);
  }
  const std::string cause = token.is_end()    ? "the file is empty"
                            : token.is_word() ? "unsupported architecture " + token.quoted()
                                              : "unexpected " + token.quoted();
  fail(token, cause + ": a test starts with RDMA, X86 or X86_64, and its name");
}

std::string name_of(const Token& token) {
  constexpr std::string_view kExtension = ".litmus";  // herd7 drops it.
  std::string_view name = token.text;
  if (name.empty()) fail(token, "expected the test's name after its architecture");
  check_limit(token, name.size(), kMaxNameBytes, "bytes in a name");
  while (name.ends_with(kExtension) && name != kExtension) name.remove_suffix(kExtension.size());
  return std::string(name);
}

Test read(std::string_view text) {
  Scan scanned = scan(text);
  TestBuilder builder;
  builder.test.architecture = architecture_of(scanned.architecture);
  builder.test.name = name_of(scanned.name);
  builder.test.description = std::move(scanned.description);
  if (builder.test.architecture == Architecture::kX86)
    builder.narrow(scanned.architecture, 32, true);

  // The declarations name threads, so the table's heading is read before them.
  Cursor cursor(scanned.tokens);
  if (!cursor.peek().is("{")) cursor.fail_expecting("the declarations, in braces");
  Cursor declarations = cursor;
  for (int depth = 0; (depth += cursor.peek().is("{") - cursor.peek().is("}")) > 0; cursor.take()) {
    if (cursor.peek().is_end()) fail(declarations.peek(), "this '{' has no closing '}'");
  }
  cursor.expect("}");
  cursor.accept(";");
  read_threads(cursor, builder);
  read_declarations(declarations, builder);
  read_rows(cursor, builder);
  read_question(cursor, builder);
  builder.check_values();

  if (builder.test.architecture == Architecture::kX86Long) {
    builder.test.location_bytes.resize(builder.test.location_names.size());
    std::ranges::replace(builder.test.location_bytes, std::uint8_t{0}, std::uint8_t{8});
  } else {
    builder.test.location_bytes.clear();
  }
  return std::move(builder.test);
}

/// An error just after the text `before`. A line ends with LF, CRLF or CR.
ParseError error_after(std::string_view before, const std::string& cause) {
  std::size_t line = 1;
  std::size_t column = 1;
  char previous = 0;
  for (const char byte : before) {
    if (byte == '\r' || byte == '\n') {
      line += byte == '\n' && previous == '\r' ? 0 : 1;
      column = 1;
    } else if ((byte & 0xC0) != 0x80) {
      ++column;
    }
    previous = byte;
  }
  return {line, column, cause};
}

}  // namespace
}  // namespace syntax

Test parse(std::string_view text) {
  if (text.size() > kMaxFileBytes) {
    throw ParseError(1, 1, fmt::format("more than {} bytes, which is the limit", kMaxFileBytes));
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF") ||
      text.substr(0, 2).find('\0') != std::string_view::npos) {
    throw ParseError(1, 1, "the file is UTF-16, UTF-32 or not text: save it as UTF-8");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  try {
    return syntax::read(text);
  } catch (const syntax::SyntaxError& error) {
    throw syntax::error_after({text.data(), error.where.data()}, error.cause);
  }
}

}  // namespace farside::litmus
