#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/lane.hpp"
#include "model/instruction.hpp"

namespace farside::explore {}
namespace farside::report {}

namespace farside::checker {

using namespace explore;
using namespace report;

/// Mixes a part into a hash that is the same in every process.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t part) {
  // `hash` is spread first, or small numbers on the two sides would cancel.
  return std::rotl((~hash * 0xd6e8'feb8'6659'fd93 + part) * 0x9e37'79b9'7f4a'7c15, 31);
}

/// How the words that are accessed in parts are cut into locations: a word's hash, and a bit for
/// each byte that starts one.
using Cuts = std::map<std::uint32_t, std::uint8_t>;

/// The program's network memory, as the model's locations. It holds no values: the graph does.
///
/// A word is one location until the program accesses a part of it. If that splits a location that
/// is in use, what has been explored is void, and the search must start again with these `cuts`.
class Memory {
 public:
  static constexpr int kSizeBits = 30;
  static constexpr std::size_t kMaxAllocationBytes = std::size_t{1} << kSizeBits;
  static constexpr std::size_t kMaxAllocations = 1 << 17;

  struct Allocation {
    std::uint64_t key = 0;  ///< Names it alike in every execution.
    std::string name;       ///< Empty for a buffer.
    Where where;
    std::size_t bytes = 0;
    std::size_t element_size = 1;
    bool is_fact = false;  ///< Of a specification: every node reaches it, in every way.
  };

  Memory(Rank nodes, Cuts cuts);

  /// For lanes: they let every address through unchanged.
  [[nodiscard]] std::span<const core::Window> windows() const { return windows_; }

  /// The allocation's address on rank 0, or 0 if there are too many. Add `on(rank)` for another.
  detail::Address reserve(const Allocation& allocation);
  /// What `reserve` gave for that key, or 0.
  [[nodiscard]] detail::Address start_of(std::uint64_t key) const;
  static detail::Address on(Rank rank) {
    return static_cast<detail::Address>(rank) << detail::kRankShift;
  }

  /// Null unless all the bytes lie in one allocation.
  [[nodiscard]] const Allocation* find(detail::Address address, std::size_t size) const;

  [[nodiscard]] bool is_fact(detail::Address address) const {
    const Allocation* allocation = find(address, 0);
    return allocation != nullptr && allocation->is_fact;
  }

  /// Says which hosts a region has, and that a node holds it, or does so no longer. Others are out
  /// of bounds there. `start` is what `reserve` gave.
  void hold(detail::Address start, Rank holder, const Ranks& hosts);
  void let_go(detail::Address start, Rank holder);

  /// For an address that `find` knows: true if it exists, and `user` may use it.
  [[nodiscard]] bool is_within_reach(detail::Address address, Rank user) const;

  /// Appends the accesses that make up a range, with values from `data` if it is not null.
  void append(detail::Address address, std::size_t size, const std::byte* data,
              std::vector<model::Access>& accesses);

  [[nodiscard]] bool must_restart() const { return must_restart_; }
  [[nodiscard]] const Cuts& cuts() const { return cuts_; }

  [[nodiscard]] detail::Address address_of(model::Location location) const {
    return addresses_[location];
  }

  /// "counter[2] on rank 1".
  [[nodiscard]] std::string describe(detail::Address address) const;

 private:
  struct Cells {
    std::uint8_t cuts = 1;
    std::uint8_t used = 0;                  ///< The bytes that are in a location.
    std::array<model::Location, 8> starts;  ///< The location that starts at each byte.
  };

  /// A word that is one location. It stays one, since cutting it starts a new search.
  struct Recent {
    detail::Address word = 0;
    model::Location location = model::kNone;
  };

  void append_parts(detail::Address address, std::size_t size, const std::byte* data,
                    std::vector<model::Access>& accesses);
  /// A bit for each rank.
  struct Reach {
    std::uint64_t hosts = ~std::uint64_t{0};
    std::uint64_t strangers = 0;
  };

  Cells& cells_of(detail::Address word);
  void cut(detail::Address word, Cells& cells, unsigned byte);
  [[nodiscard]] std::uint32_t hash_of(detail::Address word) const;

  std::vector<core::Window> windows_;
  std::vector<Allocation> allocations_;
  std::vector<Reach> reaches_;  ///< One for each allocation.
  std::unordered_map<std::uint64_t, std::size_t> by_key_;
  std::unordered_map<detail::Address, Cells> words_;
  std::vector<detail::Address> addresses_;
  std::array<Recent, 256> recent_ = {};
  Cuts cuts_;
  bool must_restart_ = false;
};

/// The next piece of a range that lies in one word.
inline std::size_t piece_size(detail::Address address, std::size_t left) {
  return std::min(left, sizeof(Word) - address % sizeof(Word));
}

}  // namespace farside::checker
