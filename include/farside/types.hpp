#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <source_location>
#include <span>
#include <type_traits>
#include <vector>

namespace farside {

/// A node's number in its job, from 0.
using Rank = int;

/// The unit of atomicity: an aligned word never tears.
using Word = std::uint64_t;

/// A set of nodes, in any order.
using Ranks = std::vector<Rank>;

/// The caller's file and line, for errors and traces. Leave it at its default.
using Where = std::source_location;

using Deadline = std::chrono::steady_clock::time_point;

/// What network memory can hold.
template <class T>
concept Plain = std::is_trivially_copyable_v<T> && !std::is_const_v<T> && !std::is_array_v<T>;

/// Ranks as an argument: `{1, 2}`, a vector or a span. Borrows them for the call.
class Peers : public std::span<const Rank> {
 public:
  Peers() = default;
  // NOLINTBEGIN(google-explicit-constructor): converting is this class's whole job
  Peers(std::initializer_list<Rank> ranks) : span(ranks.begin(), ranks.size()) {}
  Peers(std::span<const Rank> ranks) : span(ranks) {}
  Peers(const Ranks& ranks) : span(ranks) {}
  // NOLINTEND(google-explicit-constructor)
};

}  // namespace farside
