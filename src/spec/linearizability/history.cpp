#include "spec/linearizability/history.hpp"

#include <fmt/core.h>

namespace farside::spec {
namespace {

std::string literal(std::string_view bytes) {
  constexpr std::size_t kMostShown = 32;
  if (bytes.size() <= kMostShown) return fmt::format("{:?}", bytes);
  return fmt::format("{:?}... ({} bytes)", bytes.substr(0, kMostShown), bytes.size());
}

}  // namespace

std::string describe(const Request& request, const Response& response) {
  const std::string key = literal(request.key);
  const std::string value = literal(request.value);
  switch (request.method) {
    case Method::kGet:
      return fmt::format("get({}) -> {}", key,
                         response.succeeded ? literal(response.value) : "nothing");
    case Method::kPut:
      return fmt::format("put({}, {})", key, value);
    case Method::kInsert:
      return fmt::format("insert({}, {}) -> {}", key, value, response.succeeded);
    case Method::kCompareAndSet:
      return fmt::format("compare_and_set({}, {}, {}) -> {}", key, literal(request.expected), value,
                         response.succeeded);
    case Method::kErase:
      break;
  }
  return fmt::format("erase({}) -> {}", key, response.succeeded);
}

}  // namespace farside::spec
