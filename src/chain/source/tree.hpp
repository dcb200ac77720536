#pragma once

// What a Builder hands to the compiler: storages, and six kinds of statement over them. The builder
// has already flattened expressions and checked every rule that is stated here.
//
// A call runs `body` in order. Accesses to memories take effect in that order too, loads included,
// because others may be using them; an aligned word does not tear. A range that does not lie within
// its storage (offset + length, without wrapping) is a fault: the call fails, with the stores of
// earlier statements done and no others. Whether an empty range past the end faults is unspecified.

#include <cstddef>
#include <string>
#include <variant>
#include <vector>

#include "farside/types.hpp"

namespace farside::chain::source {

/// An index into Tree::storages.
using StorageId = std::size_t;

/// Bytes that statements name. All but memories are private to one caller.
struct Storage {
  enum class Kind {
    kArgument,   ///< Never written. A call is all of these, in order, with no padding.
    kVariable,   ///< A word or a buffer. Zero at the start of every call.
    kTemporary,  ///< Zero when installed, and needs no reset: stale bytes are never read.
    kConstant,   ///< Never written. Holds `bytes`.
    kReadOnlyMemory,
    kWritableMemory,  ///< Two memories may be granted the same bytes.
  };

  Kind kind = Kind::kVariable;
  std::string name;      ///< Unique, or empty. Arguments and memories have one.
  std::size_t size = 0;  ///< At least 1, or 0 for a memory, which has the size of its grant.
  std::vector<std::byte> bytes;

  [[nodiscard]] bool is_memory() const {
    return kind == Kind::kReadOnlyMemory || kind == Kind::kWritableMemory;
  }
};

/// A fixed range, not empty, within a storage that is not a memory. Of any alignment.
struct Field {
  StorageId storage = 0;
  std::size_t offset = 0;
  std::size_t width = 0;

  bool operator==(const Field&) const = default;
};

/// A number: a constant, or a little-endian field of 1 to 8 bytes, extended with zeros.
/// A statement reads its operands before it writes anything.
using Operand = std::variant<Word, Field>;

/// A range of any storage. If the storage is not a memory and both operands are constants, it is
/// known to fit. Otherwise it may fault, so it needs a key that covers that storage and no more.
struct Range {
  StorageId storage = 0;
  Operand offset;
  Operand length;  ///< A constant from 1 to kMaxLength, or a field of at most 3 bytes.
};

struct Statement;
using Block = std::vector<Statement>;

/// Both ranges have the same length operand. They are not known to overlap; if they do at run time,
/// the bytes that `to` receives are unspecified.
struct Copy {
  Range to;
  Range from;
};

/// `to += addend`, wrapping. `to` is a variable or a temporary of exactly 8 bytes.
struct Add {
  StorageId to = 0;
  Operand addend;
};

/// Compares two fields of one width, from 1 to kMaxKey. Only `right` may be in a constant.
/// Either block may be empty, and may change the fields.
struct If {
  Field left;
  Field right;
  Block equal;
  Block different;
};

/// Runs `body` again and again, until a Break or a Reply. A `while` is a loop whose body starts
/// with an If that breaks.
struct Loop {
  std::size_t unrolled = 0;  ///< If not 0, the loop is unrolled, and also ends after so many laps.
  Block body;
};

/// Leaves the innermost Loop. Always the last statement of its block.
struct Break {};

/// Sends 0 to kMaxReplyParts parts, joined, and ends the call. They are read in any order. More
/// than Tree::max_reply bytes is a fault. Always the last statement of its block.
struct Reply {
  std::vector<Range> parts;
};

struct Statement {
  std::variant<Copy, Add, If, Loop, Break, Reply> action;
  Where where;
};

struct Tree {
  std::vector<Storage> storages;
  Block body;                 ///< Ends with a Reply, which may be out of reach.
  std::size_t call_size = 0;  ///< The sum of the arguments' sizes. May be 0.
  std::size_t max_reply = 0;
};

}  // namespace farside::chain::source
