#pragma once

// Histories of calls on a key-value store, and the check that one is linearizable.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace farside::spec {

enum class Method : std::uint8_t { kGet, kPut, kInsert, kCompareAndSet, kErase };

struct Request {
  Method method = Method::kGet;
  std::string key = {};
  std::string value = {};     ///< What it writes.
  std::string expected = {};  ///< For a compare-and-set.
};

struct Response {
  /// Whether a get or an erase found the key, or any other call wrote it. A put always writes.
  bool succeeded = true;
  std::string value = {};  ///< What a get found.

  friend auto operator<=>(const Response&, const Response&) = default;
};

/// When a call started and returned, on any clock that all threads share.
struct Interval {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool precedes(const Interval& other) const { return end < other.start; }
};

/// A call that has returned.
struct Entry {
  Request request;
  Response response;
  Interval interval;
};

/// The calls, in any order. The store starts empty.
using History = std::vector<Entry>;

/// `insert("k", "v") -> false`, with long strings cut short.
std::string describe(const Request& request, const Response& response);

inline Request get(const std::string& key) { return {Method::kGet, key}; }
inline Request erase(const std::string& key) { return {Method::kErase, key}; }
inline Request put(const std::string& key, const std::string& value) {
  return {Method::kPut, key, value};
}
inline Request insert(const std::string& key, const std::string& value) {
  return {Method::kInsert, key, value};
}
inline Request compare_and_set(const std::string& key, const std::string& expected,
                               const std::string& value) {
  return {Method::kCompareAndSet, key, value, expected};
}

/// The search is exponential in the calls that overlap on a key. It keeps at most this many states.
inline constexpr std::size_t kMaxSearchStates = 10'000'000;

/// Where the search got furthest on a key whose calls no order explains.
struct LinearizationFailure {
  std::string key;
  /// By place in the history: the last call to write, if any, and the calls that could come next.
  std::optional<std::size_t> last_write;
  std::vector<std::size_t> stuck;
};

/// Nothing if the history is linearizable: if its calls, one at a time in some order that keeps
/// every `precedes`, would get the same responses from a map. Throws LimitReached.
std::optional<LinearizationFailure> find_linearization_failure(const History& history);

std::string describe(const LinearizationFailure& failure, const History& history);

}  // namespace farside::spec
