#pragma once

// A hash table and a list that the server's CPU writes, and that chains search: see lookup.hpp.

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "farside/chain/shared_memory.hpp"
#include "farside/error.hpp"

namespace farside::chain {

/// The shape of a table. Its writer, server and clients must agree on it, or they get a UsageError.
struct TableOptions {
  /// Up to 2^28. With a bucket for each key, a get that hits visits 1.5 entries on average.
  std::size_t buckets = 1 << 16;
  /// Bytes of entries, up to 256 GiB. An entry is its key, its value and 12 bytes, rounded up to 8.
  std::size_t capacity = 16 << 20;
  std::size_t max_key = 250;     ///< At most 250.
  std::size_t max_value = 4096;  ///< At most 1 MiB. Each get clears a buffer of this size.
  /// The bytes that the writer may reclaim during a get without disturbing it, up to 1 GiB. Zero
  /// means 1 MiB or 64 of the largest entries, whichever is more.
  std::size_t grace = 0;
};

/// There is no room for an entry. The table is as it was.
class TableFullError : public ResourceError {
 public:
  using ResourceError::ResourceError;
};

/// The writer of a hash table in plain memory, which chains read meanwhile. Zeroed memory is an
/// empty table. Any thread may call it, under an internal mutex. The table never grows or evicts,
/// and it does not fragment, so overwriting a value with no more bytes always works. Its hash has
/// no secret, so whoever chooses the keys can fill a bucket.
///
/// Its process may be killed at any instruction. The call under way has then happened wholly or not
/// at all, no space is lost, gets go on, and the next HashTable on that memory carries on.
class HashTable {
 public:
  static constexpr std::size_t kMaxInBucket = 256;

  /// Twice the capacity, twice the grace, two of the largest entries, 8 bytes a bucket and a header
  /// of 128. Throws UsageError for an option that is out of range.
  [[nodiscard]] static std::size_t bytes_needed(const TableOptions& options = {});

  /// Attaches to `memory`, which starts at a multiple of 8, outlives this object and has no other
  /// writer at work. Visits every entry. Throws UsageError if the memory is too small, or holds
  /// anything but a table with these options.
  explicit HashTable(std::span<std::byte> memory, const TableOptions& options = {});

  /// The same, and holds a SharedMemory::Claim. Throws ResourceError if another writer holds one.
  explicit HashTable(const SharedMemory& memory, const TableOptions& options = {});

  HashTable(HashTable&& other) noexcept;
  HashTable& operator=(HashTable&& other) noexcept;
  ~HashTable();

  // Keys and values are any bytes. One that is too long is a UsageError, and so is a call after a
  // later writer has attached.

  /// Throws TableFullError past the capacity, or for a new key whose bucket has kMaxInBucket keys.
  void set(std::string_view key, std::string_view value);

  /// False if the key was absent.
  bool erase(std::string_view key);

  /// Searches with the CPU, not with a chain.
  [[nodiscard]] std::optional<std::string> get(std::string_view key) const;

  [[nodiscard]] std::size_t size() const;
  [[nodiscard]] std::size_t free_bytes() const;

 private:
  class Writer;
  std::unique_ptr<Writer> writer_;
};

/// The shape of a list. The fields mean what they do in TableOptions.
struct ListOptions {
  std::size_t capacity = 1 << 20;
  std::size_t max_key = 250;
  std::size_t max_value = 4096;
  std::size_t grace = 0;

  /// A list is a table with one bucket.
  [[nodiscard]] TableOptions as_table() const { return {1, capacity, max_key, max_value, grace}; }
};

/// The writer of a singly linked list, with the calls and the promises of a HashTable. A new key
/// goes to the front, and a key that is set again keeps its place.
class List : private HashTable {
 public:
  static constexpr std::size_t kMaxLength = kMaxInBucket;

  [[nodiscard]] static std::size_t bytes_needed(const ListOptions& options = {}) {
    return HashTable::bytes_needed(options.as_table());
  }

  explicit List(std::span<std::byte> memory, const ListOptions& options = {})
      : HashTable(memory, options.as_table()) {}
  explicit List(const SharedMemory& memory, const ListOptions& options = {})
      : HashTable(memory, options.as_table()) {}

  using HashTable::erase;
  using HashTable::free_bytes;
  using HashTable::get;
  using HashTable::set;
  using HashTable::size;
};

}  // namespace farside::chain
