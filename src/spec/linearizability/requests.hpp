#pragma once

#include <string>

#include "spec/linearizability/history.hpp"

namespace farside::spec {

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

}  // namespace farside::spec
