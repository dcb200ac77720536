#pragma once

#include <concepts>
#include <span>

#include "farside/detail/access.hpp"
#include "farside/detail/direct.hpp"
#include "farside/types.hpp"

namespace farside {

/// One element of this node's network memory, as the CPU sees it. Cheap to copy. The default is
/// null. Once the region or buffer that gave it is destroyed, any use throws UsageError.
///
/// Accesses are ordered as on x86-TSO. A load or store, of a span too, is one atomic access for
/// each aligned word that it touches, in ascending order.
template <class T>
class Local {
 public:
  Local() = default;
  explicit Local(detail::Place place) : place_(place) {}

  [[nodiscard, gnu::always_inline]] T load(Where where = Where::current()) const;

  [[gnu::always_inline]] void store(const T& value, Where where = Where::current()) const;

  /// The CPU's atomics, which return the old value. They are not atomic against remote atomics.
  Word fetch_add(Word n, Where where = Where::current()) const
    requires std::same_as<T, Word>;

  Word compare_swap(Word expected, Word desired, Where where = Where::current()) const
    requires std::same_as<T, Word>;

  /// A member of the element: `slot.member(&Slot::version)`.
  template <class M, std::same_as<T> Owner>
  [[nodiscard]] Local<M> member(M Owner::*field) const {
    return *this ? Local<M>(place_ + detail::offset_of(field)) : Local<M>();
  }

  explicit operator bool() const { return place_.address != nullptr; }
  friend bool operator==(const Local&, const Local&) = default;

  /// For the library.
  [[nodiscard]] detail::Place place() const { return place_; }

 private:
  [[nodiscard]] detail::Sleepers& sleepers() const {
    return *detail::Registration::of(place_.key)->sleepers;
  }

  detail::Place place_;
};

/// Consecutive elements of this node's network memory. Indices and ranges are checked.
template <class T>
class LocalSpan {
 public:
  LocalSpan() = default;
  /// One element as a span of one.
  explicit LocalSpan(Local<T> element) : first_(element.place()), size_(1) {}
  LocalSpan(detail::Place first, std::size_t size) : first_(first), size_(size) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t size_bytes() const { return size_ * sizeof(T); }
  [[nodiscard]] bool empty() const { return size_ == 0; }

  [[nodiscard]] Local<T> operator[](std::size_t index) const {
    return Local<T>(subspan(index, 1).first_);
  }

  [[nodiscard]] LocalSpan subspan(std::size_t first, std::size_t count) const {
    detail::check_range(first, count, size_);
    return {first_ + first * sizeof(T), count};
  }

  /// The same memory as elements of another type. Its size and alignment must fit.
  template <Plain U>
  [[nodiscard]] LocalSpan<U> as() const {
    return {first_,
            detail::count_as<U>(std::bit_cast<std::uintptr_t>(first_.address), size_bytes())};
  }

  [[nodiscard]] LocalSpan<std::byte> bytes() const { return {first_, size_bytes()}; }

  /// Copies the first `to.size()` elements out.
  void load(std::span<T> to, Where where = Where::current()) const {
    detail::load_bytes(to.data(), first_, subspan(0, to.size()).size_bytes(), where);
  }

  /// Overwrites the first `from.size()` elements.
  void store(std::span<const T> from, Where where = Where::current()) const {
    detail::store_bytes(first_, from.data(), subspan(0, from.size()).size_bytes(), where);
  }

  /// The memory itself, for bulk work. Through it, read only elements that nothing else is writing,
  /// and write only those that nothing else is using. It must not outlive the memory.
  [[nodiscard]] std::span<T> view(Where where = Where::current()) const {
    return {static_cast<T*>(detail::open_view(first_, size_bytes(), where)), size_};
  }

  /// For the library.
  [[nodiscard]] detail::Place place() const { return first_; }

 private:
  detail::Place first_;
  std::size_t size_ = 0;
};

}  // namespace farside

#include "farside/detail/local_inline.hpp"
