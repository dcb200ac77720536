#pragma once

// The inline members of `Local`. Memory that is not registered is null, stale or simulated by the
// checker, and the library deals with it out of line.

#include <bit>

#include "farside/local.hpp"

namespace farside {

template <class T>
inline T Local<T>::load(Where where) const {
  if constexpr (detail::kIsScalar<T>) {
    if (detail::is_registered(place_)) [[likely]] {
      detail::Storage<T> bits;  // not `result`, whose address is taken
      __atomic_load(reinterpret_cast<detail::Storage<T>*>(place_.address), &bits, __ATOMIC_ACQUIRE);
      detail::this_thread.loaded = true;
      return bits.value();
    }
  }
  detail::Storage<T> result;
  detail::load_bytes(&result, place_, sizeof(T), where);
  return result.value();
}

template <class T>
inline void Local<T>::store(const T& value, Where where) const {
  if constexpr (detail::kIsScalar<T>) {
    if (detail::is_registered(place_)) [[likely]] {
      auto bits = std::bit_cast<detail::Storage<T>>(value);
      __atomic_store(reinterpret_cast<detail::Storage<T>*>(place_.address), &bits,
                     __ATOMIC_RELEASE);
      detail::this_thread.unfenced = true;
      if constexpr (sizeof(T) == sizeof(Word)) {
        return detail::wake(sleepers(), std::bit_cast<Word>(bits));
      } else {
        return detail::wake(sleepers());
      }
    }
    if constexpr (!std::is_class_v<T>) {
      const T copy = value;  // so that `value` can stay in a register
      return detail::store_bytes(place_, &copy, sizeof(T), where);
    }
  }
  detail::store_bytes(place_, &value, sizeof(T), where);
}

template <class T>
inline Word Local<T>::fetch_add(Word n, Where where) const
  requires std::same_as<T, Word>
{
  if (!detail::is_registered(place_)) [[unlikely]] {
    return detail::indirect_fetch_add(place_, n, where);
  }
  const Word old = __atomic_fetch_add(reinterpret_cast<Word*>(place_.address), n, __ATOMIC_SEQ_CST);
  detail::wake(sleepers());
  return old;
}

template <class T>
inline Word Local<T>::compare_swap(Word expected, Word desired, Where where) const
  requires std::same_as<T, Word>
{
  if (!detail::is_registered(place_)) [[unlikely]] {
    return detail::indirect_compare_swap(place_, expected, desired, where);
  }
  if (__atomic_compare_exchange_n(reinterpret_cast<Word*>(place_.address), &expected, desired,
                                  false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {
    detail::wake(sleepers());
  }
  return expected;
}

}  // namespace farside
