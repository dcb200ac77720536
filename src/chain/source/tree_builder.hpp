#pragma once

// The state behind a Builder.

#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "chain/source/tree.hpp"
#include "farside/chain/builder.hpp"

namespace farside::chain::source {

/// A tree while it is being built: its storages, the open block, and the limits on both.
class TreeBuilder {
 public:
  explicit TreeBuilder(const BuilderOptions& options);

  /// `declare` adds a storage that the user names, and `hidden` one that the builder needs itself.
  Handle declare(Storage::Kind kind, std::string_view name, std::size_t size);
  Handle declare_word_argument(std::string_view name, std::size_t width);
  Field hidden(Storage::Kind kind, std::size_t size);
  Field constant(std::vector<std::byte> bytes);

  [[nodiscard]] const Storage& storage(StorageId id) const { return storages_[id]; }
  [[nodiscard]] Handle handle(const Field& all) const;

  /// Appends what `emit_all` emits, or nothing if it throws.
  void statement(Where where, const Builder::Body& emit_all);
  void emit(decltype(Statement::action) action);

  /// What `body` emits, as an arm of a branch or as the body of a loop.
  Block arm(const Builder::Body& body);
  Block laps(std::size_t unrolled, const Builder::Body& body);
  [[nodiscard]] bool is_in_loop() const { return scope_.is_in_loop; }

  /// Makes room for a reply with `bytes` of constant length, and run-time parts if it `has_more`.
  void expect_reply(std::size_t bytes, bool has_more);

  /// Throws UsageError, with the place of the current statement.
  [[noreturn]] void fail(std::string_view cause) const;
  void check_owner(const Handle& expression) const;

  [[nodiscard]] std::vector<std::byte> pack(const std::vector<Argument>& arguments) const;
  [[nodiscard]] Tree tree() const;

 private:
  struct Scope {
    Where where;
    std::size_t depth = 0;
    std::size_t copies = 1;  ///< How often unrolling repeats a statement.
    bool is_in_loop = false;
  };
  struct Parameter {
    StorageId storage = 0;
    bool is_word = false;
  };

  Field add(Storage storage);
  Block collect(const Scope& scope, const Builder::Body& body);

  BuilderOptions options_;
  std::uint64_t id_;
  std::vector<Storage> storages_;
  std::vector<Parameter> parameters_;
  std::set<std::string, std::less<>> names_;
  std::map<std::vector<std::byte>, Field> constants_;
  Block block_;
  Scope scope_;
  std::size_t statements_ = 0;
  std::size_t private_bytes_ = 0;
  std::size_t memories_ = 0;
  std::size_t call_size_ = 0;
  std::size_t max_reply_ = 0;
};

/// The `width` low bytes of `number`, least significant first, extended with zeros.
std::vector<std::byte> bytes_of(Word number, std::size_t width);

/// Whether `width` bytes can hold `number`.
constexpr bool fits(Word number, std::size_t width) {
  return width >= sizeof(Word) || number >> (8 * width) == 0;
}

}  // namespace farside::chain::source
