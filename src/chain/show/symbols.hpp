#pragma once

#include <string>

#include "chain/show/decoding.hpp"

namespace farside::chain::show {

/// Names for what requests give as numbers. A name that is not plain ASCII is quoted and escaped.
class Symbols {
 public:
  Symbols(const Compiled& compiled, const Decoding& decoding);

  [[nodiscard]] std::string queue(std::uint32_t number) const;

  /// "entry.3".
  [[nodiscard]] std::string request(const Posted& posted) const;

  /// "table[16]", "count", "count+4" or "entry.3.address". If the address `varies`, "table[?]".
  [[nodiscard]] std::string place(wqe::Remote place, bool varies) const;

 private:
  [[nodiscard]] std::string private_place(std::uint64_t offset) const;

  const Compiled& compiled_;
  const Decoding& decoding_;
  std::vector<std::string> names_;  ///< Of the notes' symbols. Namesakes are numbered.
};

/// "lookup.cpp:12", or empty if no statement asked for the request.
[[nodiscard]] std::string source_of(const Posted& posted);

}  // namespace farside::chain::show
