#pragma once

// Where a chain's private data lies, and which memory keys cover it.

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "chain/compile/code.hpp"
#include "chain/source/tree.hpp"

namespace farside::chain::compiler {

/// Gives out the private data and the keys of an image. Small things lie close together, so that
/// one READ can move many of them.
class Layout {
 public:
  /// Where unwanted results and the gaps of a scattering READ go. Nothing reads it.
  static constexpr Span kSink{0, 512};

  /// Places the tree's storages in `out`. Both must outlive it.
  Layout(const source::Tree& tree, Compiled& out);

  [[nodiscard]] const source::Storage& storage(source::StorageId id) const;
  [[nodiscard]] Span span_of(const source::Field& field) const;
  [[nodiscard]] Span arguments() const { return arguments_; }
  [[nodiscard]] Span variables() const { return variables_; }
  [[nodiscard]] Span zeros() const { return zeros_; }  ///< To clear the variables with.

  /// A key that covers this storage and nothing else. Throws CompileError if none is left.
  std::uint32_t key_of(source::StorageId id);

  /// The private bytes that such a key covers. A grant's key covers none.
  [[nodiscard]] Span span_of_key(std::uint32_t key) const;

  /// The counter that holds the index up to which a jump must enable this queue.
  Address jump_counter_of(std::size_t queue);

  Address new_word(const std::string& name);
  Address new_constant(std::uint8_t value);
  Address new_request();

 private:
  Span allocate(std::size_t size, std::size_t alignment, const std::string& name);
  Span place(const std::vector<source::StorageId>& ids, std::size_t alignment);

  const source::Tree& tree_;
  Compiled& out_;
  std::vector<Address> addresses_;
  std::map<source::StorageId, std::uint32_t> keys_;
  std::map<std::size_t, Address> jump_counters_;
  Span arguments_;
  Span variables_;
  Span zeros_;
  Address next_request_ = kUnplaced;
};

/// An atomic on a private word, whose old value is dropped.
[[nodiscard]] inline wqe::Request atomic(wqe::Opcode opcode, Address word, Word operand = 0,
                                         Word compare = 0) {
  return {.opcode = opcode,
          .remote = {kOwnKey, word},
          .data = {{kOwnKey, Layout::kSink.address, sizeof(Word)}},
          .operand = operand,
          .compare = compare};
}

}  // namespace farside::chain::compiler
