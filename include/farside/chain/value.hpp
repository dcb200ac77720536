#pragma once

// The expressions of the chain language. Each is a cheap handle that describes a computation, which
// the chain carries out anew in every statement that uses it. Builder::let keeps a result.

#include <cstddef>
#include <memory>
#include <utility>

#include "farside/types.hpp"

namespace farside::chain {

namespace source {
struct Expression;
using Handle = std::shared_ptr<const Expression>;
}  // namespace source

/// An unsigned number of 1 to 8 little-endian bytes. Constants and sums have 8.
class Value {
 public:
  Value(Word constant);  // NOLINT(google-explicit-constructor): a number is a value
  explicit Value(source::Handle expression) : expression_(std::move(expression)) {}

  /// `width` of its bytes, from byte `offset`; byte 0 is the least significant.
  [[nodiscard]] Value field(std::size_t offset, std::size_t width = 1) const;

  [[nodiscard]] const source::Handle& expression() const { return expression_; }

 private:
  source::Handle expression_;
};

/// A value that has a place: a variable, or a word of a buffer or a memory. See Builder::set.
class Slot : public Value {
 public:
  explicit Slot(source::Handle expression) : Value(std::move(expression)) {}
  Slot(const Slot&) = default;
  Slot& operator=(const Slot&) = delete;  ///< It would look like a statement of the chain.

  [[nodiscard]] Slot field(std::size_t offset, std::size_t width = 1) const;
};

/// A range of an argument, a buffer, a constant or a memory. Constant offsets and lengths are
/// checked at once. The others are checked in the call, against the *whole* argument, buffer,
/// constant or grant: the call fails if they leave it.
class Bytes {
 public:
  explicit Bytes(source::Handle expression) : expression_(std::move(expression)) {}

  /// The word of `width` bytes, from 1 to 8, at `offset`, which may have any alignment.
  [[nodiscard]] Slot word(const Value& offset = 0, std::size_t width = 8) const;
  [[nodiscard]] Slot byte(const Value& offset) const { return word(offset, 1); }

  /// A run-time length is cheapest if it is at most 3 bytes wide. One of 16 MiB or more fails the
  /// call with kAccessDenied, whose message speaks of a memory key that covers 1 byte.
  [[nodiscard]] Bytes bytes(const Value& offset, const Value& length) const;

  [[nodiscard]] const source::Handle& expression() const { return expression_; }

 private:
  source::Handle expression_;
};

/// Bytes that are granted when the chain is installed. A pointer is an offset into them.
class Memory : private Bytes {
 public:
  explicit Memory(source::Handle expression) : Bytes(std::move(expression)) {}

  using Bytes::byte;
  using Bytes::bytes;
  using Bytes::word;
};

/// What `==` and `!=` give.
struct Condition {
  source::Handle left;
  source::Handle right;
  bool wants_equal = true;
};

/// A part of a reply: a range, or a value in as many bytes as it is wide.
struct Part {
  // NOLINTBEGIN(google-explicit-constructor): converting is this class's whole job
  Part(const Bytes& bytes) : expression(bytes.expression()) {}
  Part(const Value& value) : expression(value.expression()) {}
  Part(Word constant) : Part(Value(constant)) {}
  // NOLINTEND(google-explicit-constructor)

  source::Handle expression;
};

/// Sums wrap at 64 bits.
Value operator+(const Value& left, const Value& right);
Value operator-(const Value& left, Word right);

/// Values compare as numbers, whatever their widths.
Condition operator==(const Value& left, const Value& right);
Condition operator!=(const Value& left, const Value& right);

/// Both ranges must have the same constant length, of at most kMaxKey.
Condition operator==(const Bytes& left, const Bytes& right);
Condition operator!=(const Bytes& left, const Bytes& right);

Condition operator!(Condition condition);

}  // namespace farside::chain
