#pragma once

// Calls of a key-value store, as its users see them.

#include <cstdint>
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
  /// A get or an erase found the key, or an insert or a compare-and-set wrote. A put always does.
  bool succeeded = true;
  std::string value = {};  ///< What a get found.

  friend auto operator<=>(const Response&, const Response&) = default;
};

/// On any clock that all threads share.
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

/// In any order. The store starts empty.
using History = std::vector<Entry>;

/// `insert("k", "v") -> false`, with long strings cut short.
std::string describe(const Request& request, const Response& response);

}  // namespace farside::spec
