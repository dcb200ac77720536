#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "chain/compile/code.hpp"
#include "chain/compile/layout.hpp"
#include "chain/source/tree.hpp"

namespace farside::chain::compiler {

/// A byte that is known now, or else is found at `from` during the call.
struct Byte {
  std::optional<Address> from{};
  std::uint8_t value = 0;
};

using Pattern = std::array<Byte, sizeof(Word)>;

/// Emits the test of an If, as compare-swaps on the first 8 bytes of the requests that it guards.
class Equality {
 public:
  Equality(const source::If& test, Where where, Layout& layout, Lowered& out);

  /// Makes the request at `request` start with the word `equal` or `different` (see wqe::head),
  /// whatever the last lap left there.
  void guard(Address request, std::uint64_t equal, std::uint64_t different);

 private:
  void condense();
  void store(Address word, const Pattern& bytes);
  void compare_swap(Address word, const Pattern& expected, const Pattern& desired);

  Where where_;
  Layout& layout_;
  Lowered& out_;
  std::vector<Byte> left_;
  std::vector<Byte> right_;
};

}  // namespace farside::chain::compiler
