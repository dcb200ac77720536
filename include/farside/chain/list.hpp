#pragma once

#include <cstddef>
#include <span>

#include "farside/chain/hash_table.hpp"

namespace farside::chain {

/// As in TableOptions.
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
