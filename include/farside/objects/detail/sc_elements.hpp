#pragma once

// The two ways in which an ScRegion keeps its elements. In both, every call is linearizable, and
// linearizable locations add up to sequentially consistent memory (Herlihy and Wing).
// Values come and go as `Storage`, since a copy of a T need not keep its padding.

#include "farside/objects/detail/atomic_word.hpp"
#include "farside/objects/detail/records.hpp"
#include "farside/objects/detail/value.hpp"

namespace farside::detail {

/// A T that fits a word is one that only remote atomics touch.
template <Plain T>
class WordElements {
 public:
  WordElements(const Object& object, std::size_t count, const Ranks& hosts, Where where)
      : node_(object.node()), words_(object, "words", count, {.hosts = hosts}, where) {}

  /// Throws if there is no such element.
  void check(Rank host, std::size_t index) const { static_cast<void>(words_.on(host, index)); }

  [[nodiscard]] Storage<T> read(Rank host, std::size_t index) const {
    return unpack(atomic_load(node_, words_.on(host, index)));
  }
  Storage<T> exchange(Rank host, std::size_t index, const Storage<T>& value) {
    return unpack(atomic_exchange(node_, words_.on(host, index), pack(value)));
  }
  Storage<T> compare_swap(Rank host, std::size_t index, const Storage<T>& expected,
                          const Storage<T>& desired) {
    return unpack(node_.compare_swap(words_.on(host, index), pack(expected), pack(desired)));
  }
  Storage<T> fetch_add(Rank host, std::size_t index, const Storage<T>& n) {
    return unpack(node_.fetch_add(words_.on(host, index), pack(n)));
  }

 private:
  /// T lies at the top of its word, so that a carry out of it is lost.
  static constexpr std::size_t kShift = 8 * (sizeof(Word) - sizeof(T));

  static Word pack(const Storage<T>& value) { return first_word(value) << kShift; }
  static Storage<T> unpack(Word word) { return from_word<Storage<T>>(word >> kShift); }

  Node& node_;
  Region<Word> words_;
};

/// A longer T is a versioned record.
template <Plain T>
class RecordElements {
 public:
  RecordElements(const Object& object, std::size_t count, const Ranks& hosts, Where where)
      : records_(object, count, sizeof(T), hosts, where) {}

  void check(Rank host, std::size_t index) const { static_cast<void>(records_.on(host, index)); }

  [[nodiscard]] Storage<T> read(Rank host, std::size_t index) const {
    Storage<T> value;
    records_.read(records_.on(host, index), value.bytes);
    return value;
  }
  Storage<T> exchange(Rank host, std::size_t index, const Storage<T>& value) {
    return replace(host, index, nullptr, value);
  }
  Storage<T> compare_swap(Rank host, std::size_t index, const Storage<T>& expected,
                          const Storage<T>& desired) {
    return replace(host, index, &expected, desired);
  }

 private:
  /// Writes `desired` if the element is `expected`, or if that is null. Returns the old value.
  Storage<T> replace(Rank host, std::size_t index, const Storage<T>* expected,
                     const Storage<T>& desired) {
    Storage<T> value;
    Storage<T> old;
    auto change = [&] {
      old = value;
      if (expected == nullptr || old.bytes == expected->bytes) value = desired;
    };
    records_.update(records_.on(host, index), value.bytes, FunctionRef<void>(change));
    return old;
  }

  Records records_;
};

}  // namespace farside::detail
