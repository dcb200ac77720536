#pragma once

// The statements of the chain language, and its limits.

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "farside/chain/value.hpp"
#include "farside/types.hpp"

namespace farside::chain {

namespace source {
class TreeBuilder;
struct Tree;
}  // namespace source

inline constexpr std::size_t kMaxCall = 4096;              ///< Bytes of all arguments.
inline constexpr std::size_t kMaxKey = 1024;               ///< Bytes in one comparison.
inline constexpr std::size_t kMaxLength = (1 << 24) - 1;   ///< Bytes in one range or reply.
inline constexpr std::size_t kMaxPrivateBytes = 16 << 20;  ///< Variables, buffers and constants.
inline constexpr std::size_t kMaxMemories = 16;
inline constexpr std::size_t kMaxReplyParts = 8;
inline constexpr std::size_t kMaxNesting = 64;          ///< Branches and loops within each other.
inline constexpr std::size_t kMaxTerms = 256;           ///< Nodes in one expression.
inline constexpr std::size_t kMaxStatements = 1 << 16;  ///< After flattening and unrolling.

struct BuilderOptions {
  /// The limit on a reply whose length is known only at run time. If the program has a longer reply
  /// of a constant length, that length is the limit.
  std::size_t max_reply = 4096;
};

/// An argument of a call: a number or a string of bytes. The bytes are borrowed, not copied.
struct Argument {
  // NOLINTBEGIN(google-explicit-constructor): converting is this class's whole job
  template <std::integral T>
  Argument(T number) : content(static_cast<Word>(number)) {}
  template <std::convertible_to<std::span<const std::byte>> T>
  Argument(const T& bytes) : content(std::span<const std::byte>(bytes)) {}
  template <std::convertible_to<std::string_view> T>
  Argument(const T& text) : content(std::as_bytes(std::span(std::string_view(text)))) {}
  // NOLINTEND(google-explicit-constructor)

  std::variant<Word, std::span<const std::byte>> content;
};

/// Records the source of a chain. Each statement is appended to the block that is being built, and
/// each Body is called once, immediately. A call runs the statements in order, and its loads and
/// stores of memories take effect in that order. The bytes of one copy or reply are read in any
/// order. A call that reaches the end of the program replies with no bytes.
///
/// Misuse throws UsageError, with the statement's file and line, and leaves the statement out. Only
/// one thread at a time may use a builder.
class Builder {
 public:
  using Body = std::function<void()>;

  explicit Builder(BuilderOptions options = {});
  Builder(Builder&&) noexcept;
  Builder& operator=(Builder&&) noexcept;
  ~Builder();

  // Declarations. They may stand anywhere, and hold for the whole program. Names must differ.

  /// Arguments are read-only. A call carries them in this order, little-endian, with no padding.
  Value argument(std::string_view name, std::size_t width = 8);
  Bytes bytes_argument(std::string_view name, std::size_t size);

  /// Variables and buffers are zero at the start of every call.
  Slot variable(std::string_view name);
  Bytes buffer(std::string_view name, std::size_t size);

  /// Declares a variable, and sets it here.
  Slot variable(std::string_view name, const Value& initial, Where where = Where::current());

  /// Computes `value` here, once, and keeps it, with its width.
  Value let(const Value& value, Where where = Where::current());

  /// Read-only bytes. A number needs no declaration.
  Bytes constant(std::span<const std::byte> bytes);
  Bytes constant(std::string_view text);

  /// Memories are bound to bytes by a Grant. Only they outlast a call, and are shared by callers.
  Memory memory(std::string_view name);  ///< Read-only.
  Memory writable_memory(std::string_view name);

  // Statements.

  /// Stores as many of the value's low bytes as the slot is wide. An aligned word does not tear.
  void set(const Slot& slot, const Value& value, Where where = Where::current());

  /// Short for `set(slot, slot + value)`, so it is not atomic in a memory.
  void add(const Slot& slot, const Value& value, Where where = Where::current());

  /// Copies all of `from` to the start of `to`. If both lengths are constants they must be equal;
  /// otherwise `to`'s is ignored. Ranges that overlap leave unspecified bytes in `to`.
  void copy(const Bytes& to, const Bytes& from, Where where = Where::current());

  void if_then(const Condition& condition, const Body& then, Where where = Where::current());
  void if_else(const Condition& condition, const Body& then, const Body& otherwise,
               Where where = Where::current());

  /// Loops with no bound but the step budget. Each lap runs the same work requests again.
  void loop(const Body& body, Where where = Where::current());
  void loop_while(const Condition& condition, const Body& body, Where where = Where::current());

  /// Unrolled loops, which also end after `laps` laps; `laps` is at least 1.
  void unrolled(std::size_t laps, const Body& body, Where where = Where::current());
  void unrolled_while(std::size_t laps, const Condition& condition, const Body& body,
                      Where where = Where::current());

  /// Leaves the innermost loop. Nothing may follow it in its block.
  void break_loop(Where where = Where::current());

  /// Sends the parts, joined, and ends the call. Nothing may follow it in its block.
  void reply(const std::vector<Part>& parts = {}, Where where = Where::current());

  /// The bytes of a call. Byte strings are padded with zeros. Throws UsageError if an argument is
  /// missing, of the wrong kind or too large.
  [[nodiscard]] std::vector<std::byte> pack(const std::vector<Argument>& arguments) const;

  /// For the compiler.
  [[nodiscard]] source::Tree tree() const;

 private:
  std::unique_ptr<source::TreeBuilder> tree_;
};

}  // namespace farside::chain
