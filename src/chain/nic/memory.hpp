#pragma once

// How the software NIC reaches memory: checked by a key, and atomically if others share it.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>

#include "chain/nic/fault.hpp"
#include "chain/wqe.hpp"

namespace farside::chain::nic {

/// Bytes that have passed a key's checks. Shared ones lie in a grant, which others may be using.
struct Place {
  std::byte* bytes = nullptr;
  std::size_t size = 0;
  bool is_shared = false;
};

/// Copies that tear no aligned word of the shared side, and keep their order with later ones.
void load_shared(std::byte* to, const std::byte* from, std::size_t size);
void store_shared(std::byte* to, const std::byte* from, std::size_t size);

/// Most places are a byte or a word, for which a call would cost more than the copy.
inline void copy_private(std::byte* to, const std::byte* from, std::size_t size) {
  if (size == 1) {
    *to = *from;
  } else if (size == 8) {
    std::memcpy(to, from, 8);
  } else {
    std::memcpy(to, from, size);
  }
}

inline void load(std::byte* to, Place from) {
  if (from.is_shared) {
    load_shared(to, from.bytes, from.size);
  } else {
    copy_private(to, from.bytes, from.size);
  }
}

inline void store(Place to, const std::byte* from) {
  if (to.is_shared) {
    store_shared(to.bytes, from, to.size);
  } else {
    copy_private(to.bytes, from, to.size);
  }
}

/// A compare-swap or an add, on an aligned word.
struct Atomic {
  wqe::Opcode opcode = wqe::Opcode::kAdd;
  Place word{};
  std::uint64_t operand = 0;
  std::uint64_t compare = 0;

  /// Leaves the word's old bytes at `old`.
  void apply(std::byte* old) const {
    const std::uint64_t value = word.is_shared ? apply_shared() : apply_private();
    std::memcpy(old, &value, sizeof value);
  }

 private:
  [[nodiscard]] std::uint64_t apply_private() const {
    std::uint64_t old = 0;
    std::memcpy(&old, word.bytes, sizeof old);
    const std::uint64_t swapped = old == compare ? operand : old;
    const std::uint64_t value = opcode == wqe::Opcode::kAdd ? old + operand : swapped;
    std::memcpy(word.bytes, &value, sizeof value);
    return old;
  }

  [[nodiscard]] std::uint64_t apply_shared() const {
    auto* const target = reinterpret_cast<std::uint64_t*>(word.bytes);
    if (opcode == wqe::Opcode::kAdd) return __atomic_fetch_add(target, operand, __ATOMIC_SEQ_CST);
    std::uint64_t old = compare;
    __atomic_compare_exchange_n(target, &old, operand, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return old;
  }
};

/// A memory key, bound to real bytes.
struct BoundKey {
  Place whole{};
  bool is_writable = false;
  std::string description{};  ///< Follows the key's number in a fault.
};

enum class Access : std::uint8_t { kLoad, kStore };

/// The only way from a request's fields to memory.
template <Access kAccess>
[[gnu::always_inline]] inline Place resolve(std::span<const BoundKey> keys, wqe::Data data) {
  if (data.key >= keys.size())
    throw_fault(Fault::Kind::kInvalidKey, "there is no key {}", data.key);
  const BoundKey& key = keys[data.key];
  std::uint64_t end = 0;
  if (__builtin_add_overflow(data.address, data.length, &end) || end > key.whole.size) {
    throw_fault(Fault::Kind::kOutOfRange,
                "{} bytes at address {} are outside the {} bytes of key {}{}", data.length,
                data.address, key.whole.size, data.key, std::string_view(key.description));
  }
  if (kAccess == Access::kStore && !key.is_writable) {
    throw_fault(Fault::Kind::kReadOnly, "key {} is read-only", data.key);
  }
  return {key.whole.bytes + data.address, data.length, key.whole.is_shared};
}

}  // namespace farside::chain::nic
