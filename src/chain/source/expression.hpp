#pragma once

// The tree of an expression, before it is flattened.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "chain/source/tree.hpp"
#include "farside/chain/value.hpp"

namespace farside::chain::source {

/// What a Value, a Bytes or a Memory describes. Constants are folded as it is made.
struct Expression {
  enum class Kind {
    kConstant,  ///< `number`.
    kSum,       ///< `first + second`.
    kField,     ///< `second` bytes of the sum `first`, from byte `number`.
    kRange,     ///< `second` bytes of `storage`, from byte `first`. A whole memory has no `second`.
  };

  Kind kind = Kind::kConstant;
  Word number = 0;
  StorageId storage = 0;
  Handle first = nullptr;
  Handle second = nullptr;
  std::uint64_t builder = 0;  ///< The id of the builder whose storages it names, or 0.
  std::size_t terms = 1;

  [[nodiscard]] bool is_constant() const { return kind == Kind::kConstant; }

  /// Its length in bytes, if that is a constant.
  [[nodiscard]] std::optional<std::size_t> width() const;
};

/// All of a storage. `size` is 0 for a memory.
Handle whole(std::uint64_t builder, StorageId storage, std::size_t size);

/// Throws UsageError unless a word can be so wide.
void check_word_width(std::size_t width);

}  // namespace farside::chain::source
