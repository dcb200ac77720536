#include "core/misuse.hpp"

#include <fmt/core.h>

#include "farside/error.hpp"
#include "farside/object.hpp"

namespace farside::core {

std::string locate(Where where) {
  const Call* call = Call::current();
  if (call == nullptr) return fmt::format("{}:{}", where.file_name(), where.line());
  while (call->outer() != nullptr) call = call->outer();
  return fmt::format("{}:{}: in {}() of \"{}\"", call->where().file_name(), call->where().line(),
                     call->method(), call->object().name());
}

void misuse(Where where, std::string_view problem) {
  throw UsageError(fmt::format("{}: {}", locate(where), problem));
}

void out_of_range(Where where, std::string_view problem) {
  throw RangeError(fmt::format("{}: {}", locate(where), problem));
}

void throw_name_in_use(std::string_view name, Rank rank) {
  throw UsageError(fmt::format(
      "the name \"{}\" is used twice on rank {}; give each live object its own name", name, rank));
}

void throw_disagreement(std::string_view name, Rank rank, std::string_view signature,
                        Rank other_rank, std::string_view other_signature) {
  throw UsageError(
      fmt::format("the nodes disagree on \"{}\": rank {} builds {}, but rank {} builds {}; use "
                  "the same type, size and options on every participant",
                  name, rank, signature, other_rank, other_signature));
}

void throw_bad_rank(Rank rank, Rank size, Where where) {
  out_of_range(
      where, fmt::format("rank {} is out of range; use one from 0 to {}, or start more nodes", rank,
                         size - 1));
}

std::optional<Rank> rank_blamed_by(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const PeerError& peer) {
  return peer.rank();
} catch (...) {
  return std::nullopt;
}

std::string message_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& known) {
    return known.what();
  } catch (...) {
    return "an exception that is no std::exception";
  }
}

}  // namespace farside::core

namespace farside::detail {

void throw_changed_in_await(Where where) {
  core::misuse(where,
               "an await attempt put, added, locked or spawned and then returned false; do that "
               "before or after the await, or use a plain loop");
}

void throw_bad_range(std::size_t first, std::size_t count, std::size_t size) {
  throw RangeError(
      count == 1 ? fmt::format("index {} is out of range; use one below {}", first, size)
                 : fmt::format("{} elements from index {} are out of range; use at most the {} "
                               "that there are",
                               count, first, size));
}

void throw_bad_cast(std::size_t bytes, std::size_t size, std::size_t alignment) {
  throw UsageError(
      fmt::format("this span of {} bytes cannot hold whole, aligned elements; use one that starts "
                  "at a multiple of {} bytes and whose length is a multiple of {}",
                  bytes, alignment, size));
}

void throw_misaligned(Address address, std::size_t alignment) {
  throw UsageError(fmt::format("remote address {:#x} is misaligned; use one aligned to {} bytes",
                               address, alignment));
}

}  // namespace farside::detail
