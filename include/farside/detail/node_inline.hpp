#pragma once

// The inline members of `Node`. Each tries the inline path of direct.hpp, or checks what only the
// element type can tell, and leaves the rest to the general path in the library.

#include <bit>
#include <utility>

#include "farside/node.hpp"

namespace farside {

template <class T>
inline Work Node::put(Remote<T> to, const std::type_identity_t<T>& value, Where where) {
  if constexpr (sizeof(T) == sizeof(Word) && alignof(T) == alignof(Word)) {
    auto [word, sleepers, traffic] = detail::direct_word(this, to.pack());
    if (word == nullptr) return put_word(to.pack(), std::bit_cast<Word>(value), where);
    __atomic_store_n(word, std::bit_cast<Word>(value), __ATOMIC_RELEASE);
    traffic->word_puts.add();
    detail::this_thread.changed = true;
    detail::after_nic_write(to.rank() == rank_);
    detail::wake(*sleepers, std::bit_cast<Word>(value));
    return Work({.owner = detail::this_thread.owner});
  } else {
    return put_value(aligned(to), &value, sizeof(T), where);
  }
}

template <class T>
inline Work Node::put(RemoteSpan<T> to, std::span<const std::type_identity_t<T>> from,
                      Where where) {
  detail::check_range(0, from.size(), to.size());
  return put_value(aligned(to.start()), from.data(), from.size_bytes(), where);
}

template <class T>
inline Work Node::put(RemoteSpan<T> to, LocalSpan<T> from, Where where) {
  detail::check_range(0, from.size(), to.size());
  return put_bytes(aligned(to.start()), from.place(), from.size_bytes(), where);
}

template <class T>
inline Work Node::get(LocalSpan<T> to, RemoteSpan<T> from, Where where) {
  detail::check_range(0, from.size(), to.size());
  return get_bytes(to.place(), aligned(from.start()), from.size_bytes(), where);
}

template <class To, class From>
inline Work Node::put_with_signal(To to, const From& from, Remote<Word> signal, Word value,
                                  Where where) {
  check_signal(to.rank(), signal, where);
  const Work data = put(to, from, where);
  remote_fence(signal.rank(), where);
  return data | put(signal, value, where);
}

template <class T>
inline T Node::read(Remote<T> from, Where where) {
  if constexpr (sizeof(T) == sizeof(Word) && alignof(T) == alignof(Word)) {
    auto [word, sleepers, traffic] = detail::direct_word(this, from.pack());
    if (word == nullptr) return std::bit_cast<T>(read_word(from.pack(), where));
    detail::fence_if_needed();  // keeps earlier stores and puts before the get's load
    traffic->word_gets.add();
    const Word value = __atomic_load_n(word, __ATOMIC_ACQUIRE);
    if (!is_direct()) [[unlikely]] {
      check_alive_slowly(from.rank(), where);  // the target may just have failed
    }
    return std::bit_cast<T>(value);
  } else {
    detail::Storage<T> result;
    read_bytes(&result, aligned(from), sizeof(T), where);
    return result.value();
  }
}

template <class T>
inline void Node::read(std::span<std::type_identity_t<T>> to, RemoteSpan<T> from, Where where) {
  detail::check_range(0, from.size(), to.size());
  read_bytes(to.data(), aligned(from.start()), from.size_bytes(), where);
}

inline Word Node::fetch_add(Remote<Word> at, Word n, Where where) {
  auto [word, sleepers, traffic] = detail::direct_word(this, at.pack());
  if (word == nullptr) return fetch_add_slowly(at, n, where);
  const Word old = __atomic_fetch_add(word, n, __ATOMIC_SEQ_CST);
  traffic->atomics.add();
  detail::this_thread.unfenced = false;  // the add was a fence
  detail::this_thread.changed = true;
  detail::wake(*sleepers);
  if (!is_direct()) [[unlikely]] {
    check_alive_slowly(at.rank(), where);  // as for a read
  }
  return old;
}

inline void Node::global_fence(Rank peer, Where where) {
  if (!is_direct() || !has(peer)) return global_fence_slowly(peer, where);
  detail::fence();
}

inline void Node::global_fence(Where where) {
  if (!is_direct()) return global_fence_slowly(where);
  detail::fence();
}

template <class Predicate>
inline void Node::await(Predicate done, Peers depends_on, Where where) {
  if (!has(depends_on)) check_alive_slowly(depends_on, where);  // which refuses the bad rank
  await_trigger({}, std::move(done), depends_on, where);
}

template <class Predicate>
inline void Node::await_write(Predicate done, Peers depends_on, Where where) {
  if (!has(depends_on)) check_alive_slowly(depends_on, where);
  await_trigger({detail::Trigger::Kind::kWrite}, std::move(done), depends_on, where);
}

template <class Predicate>
inline void Node::await_trigger(detail::Trigger trigger, Predicate done, Peers depends_on,
                                Where where) {
  for (std::uint32_t spins = 0; is_direct(); detail::relax()) {
    if (attempt(done, where)) return;
    if (spins++ >= detail::this_thread.spins) break;
  }
  // Copies, so that the originals can stay in registers.
  Predicate in_memory = std::move(done);
  await_erased({trigger.kind, trigger.rank, trigger.value, trigger.last_seen},
               detail::Predicate(in_memory), Deadline::max(), depends_on, where);
}

template <class Action>
inline void Node::without_throwing(Action action) noexcept {
  ++detail::this_thread.nothrow_depth;
  try {
    action();
  } catch (...) {
    keep_current_exception();
  }
  --detail::this_thread.nothrow_depth;
}

inline bool Node::has(Peers ranks) const {
  bool all = true;
  for (const Rank rank : ranks) all &= has(rank);
  return all;
}

template <class Predicate>
inline bool Node::attempt(Predicate& done, Where where) {
  const bool changed_before = std::exchange(detail::this_thread.changed, false);
  const bool succeeded = static_cast<bool>(done());
  if (detail::this_thread.changed && !succeeded) detail::throw_changed_in_await(where);
  detail::this_thread.changed |= changed_before;
  return succeeded;
}

template <class T>
inline detail::Address Node::aligned(Remote<T> remote) {
  detail::check_aligned(remote.pack(), alignof(T));
  return remote.pack();
}

}  // namespace farside
