#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <farside/chain.hpp>
#include <optional>
#include <string>

namespace farside::testing {

/// What a writer has done to a table, by which a reader judges its gets. It may lie in zeroed
/// memory that processes share. Even keys are always present; odd ones come and go.
struct TableOracle {
  static constexpr Word kKeys = 12;
  static constexpr std::size_t kMaxValue = 120;

  /// Two buckets, and room for every key at its largest but no more.
  static constexpr chain::TableOptions options(std::size_t grace) {
    return {.buckets = 2, .capacity = kKeys * 168, .max_value = kMaxValue, .grace = grace};
  }

  /// Each is a prefix of the next.
  static std::string key_of(Word key) { return std::string(3 * key, 'k'); }

  static std::optional<std::string> value_of(Word key, Word version) {
    const Word mixed = (version * kKeys + key) * 0x9e3779b97f4a7c15 >> 32;
    if (key % 2 == 1 && version % 3 == 0) return std::nullopt;
    std::string value(sizeof(Word) + mixed % (kMaxValue - 7), static_cast<char>(mixed >> 8));
    std::memcpy(value.data(), &version, sizeof(version));
    return value;
  }

  void write(chain::HashTable& table, Word key) {
    const Word version = ++begun[key];
    if (const auto value = value_of(key, version)) {
      table.set(key_of(key), *value);
    } else {
      table.erase(key_of(key));
    }
    ended[key] = version;
    ++writes;
  }

  void fill(chain::HashTable& table) {
    for (Word key = 0; key < kKeys; ++key) write(table, key);
  }

  /// True if `get` returns what the key held at some time during it: not torn, stale or missing.
  template <class Get>
  bool accepts(Word key, Get get) const {
    const Word oldest = ended[key];
    const std::optional<std::string> value = get(key_of(key));
    const Word newest = begun[key];
    for (Word version = oldest; version <= newest; ++version) {
      if (value == value_of(key, version)) return true;
    }
    return false;
  }

  std::array<std::atomic<Word>, kKeys> begun{};
  std::array<std::atomic<Word>, kKeys> ended{};
  std::atomic<Word> writes = 0;
  std::array<std::atomic<Word>, 2> gets{};  ///< Of each client.
  std::atomic<bool> is_over = false;
};

}  // namespace farside::testing
