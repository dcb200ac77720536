#pragma once

// The errors for a program that breaks a rule of the API.

#include <exception>
#include <optional>
#include <string>
#include <string_view>

#include "farside/node.hpp"

namespace farside::core {

/// "file:line". Inside an object's method, the user's call of it.
std::string locate(Where where);

/// Throws UsageError: "file:line: problem".
[[noreturn]] void misuse(Where where, std::string_view problem);

/// The same with RangeError.
[[noreturn]] void out_of_range(Where where, std::string_view problem);

[[noreturn]] void throw_name_in_use(std::string_view name, Rank rank);
[[noreturn]] void throw_disagreement(std::string_view name, Rank rank, std::string_view signature,
                                     Rank other_rank, std::string_view other_signature);
[[noreturn]] void throw_bad_rank(Rank rank, Rank size, Where where);

inline void check_rank(const Node& node, Rank rank, Where where) {
  if (rank < 0 || rank >= node.size()) [[unlikely]] {
    throw_bad_rank(rank, node.size(), where);
  }
}

/// What went wrong, whatever was thrown.
std::string message_of(const std::exception_ptr& error);

/// The rank that a PeerError names; none for any other error.
std::optional<Rank> rank_blamed_by(const std::exception_ptr& error);

}  // namespace farside::core
