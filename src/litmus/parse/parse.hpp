#pragma once

// Reads a litmus file. docs/litmus-format.md defines the format.

#include <cstddef>
#include <string>
#include <string_view>

#include "farside/error.hpp"
#include "litmus/test.hpp"

namespace farside::litmus {

/// What `parse` accepts.
inline constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;
inline constexpr std::size_t kMaxNameBytes = 255;
inline constexpr std::size_t kMaxThreads = 64;
inline constexpr std::size_t kMaxNodes = 64;
inline constexpr std::size_t kMaxLocations = 256;
inline constexpr std::size_t kMaxTags = 256;
inline constexpr std::size_t kMaxRegisters = 256;   ///< In one thread.
inline constexpr std::size_t kMaxStatements = 256;  ///< In one thread.
inline constexpr std::size_t kMaxTerms = 255;       ///< Operands and operators in one expression.
inline constexpr std::size_t kMaxNesting = 256;     ///< Of a condition or an expression.
/// How deep connectives may nest. `print` may parenthesise each, and must stay within kMaxNesting.
inline constexpr std::size_t kMaxConnectives = (kMaxNesting - 1) / 2;

/// A fault in a file's text. `what()` is the cause alone. Lines and columns count from 1, and a
/// column is a character.
class ParseError : public Error {
 public:
  ParseError(std::size_t at_line, std::size_t at_column, const std::string& cause)
      : Error(cause), line(at_line), column(at_column) {}

  std::size_t line;
  std::size_t column;
};

/// Reads and checks an `RDMA`, `X86` or `X86_64` litmus file. Throws `ParseError`.
Test parse(std::string_view text);

}  // namespace farside::litmus
