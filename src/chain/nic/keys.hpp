#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "chain/nic/place.hpp"
#include "chain/nic/refusal.hpp"
#include "chain/wqe.hpp"

namespace farside::chain::nic {

/// A key, bound to real bytes.
struct Window {
  Place whole{};
  bool is_writable = false;
  std::string remark{};  ///< Follows the key's number in a fault.
};

enum class Access : std::uint8_t { kLoad, kStore };

/// The only way from a request's fields to memory.
template <Access kAccess>
[[gnu::always_inline]] inline Place resolve(std::span<const Window> keys, wqe::Data data) {
  if (data.key >= keys.size()) refuse(Fault::Kind::kInvalidKey, "there is no key {}", data.key);
  const Window& window = keys[data.key];
  std::uint64_t end = 0;
  if (__builtin_add_overflow(data.address, data.length, &end) || end > window.whole.size) {
    refuse(Fault::Kind::kOutOfRange, "{} bytes at address {} are outside the {} bytes of key {}{}",
           data.length, data.address, window.whole.size, data.key, std::string_view(window.remark));
  }
  if (kAccess == Access::kStore && !window.is_writable) {
    refuse(Fault::Kind::kReadOnly, "key {} is read-only", data.key);
  }
  return {window.whole.bytes + data.address, data.length, window.whole.is_shared};
}

}  // namespace farside::chain::nic
