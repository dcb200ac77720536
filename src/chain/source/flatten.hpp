#pragma once

// The step from nested expressions to the flat statements of tree.hpp.

#include <cstddef>
#include <vector>

#include "chain/source/expression.hpp"
#include "chain/source/tree_builder.hpp"

namespace farside::chain::source {

/// Turns expressions into the tree's flat operands, and emits the copies and adds that they need.
/// Loads are made from left to right.
class Flattener {
 public:
  explicit Flattener(TreeBuilder& tree) : tree_(tree) {}

  void assign(const Expression& slot, const Expression& value);
  void copy(const Expression& to, const Expression& from);

  /// An If whose blocks are still empty.
  If compare(const Expression& left, const Expression& right);

  /// Where the bytes of any expression are.
  Range locate(const Expression& expression);

 private:
  /// A sum with its constants folded.
  struct Terms {
    Word constant = 0;
    std::vector<Field> fields;
  };

  /// The value, cut or extended to `width` bytes.
  Field field(const Expression& value, std::size_t width);
  Operand operand(const Expression& value);
  Operand length(const Expression& value);
  Range range(StorageId storage, const Operand& offset, const Operand& length);
  Range destination(const Expression& to, const Operand& length);

  Field into_temporary(const Range& from, std::size_t width);
  void gather(const Expression& value, Terms& terms);
  Field total(Terms terms);
  void total_in(StorageId to, Terms terms);

  [[nodiscard]] bool is_fixed(const Range& range) const;
  [[nodiscard]] bool is_constant(const Field& field) const;

  TreeBuilder& tree_;
};

}  // namespace farside::chain::source
