#pragma once

#include <cstdint>

namespace farside {

namespace detail {
/// What a `Work` holds. Only the endpoint that issued it can read it.
struct Receipt {
  std::uint64_t ticket = 0;
  std::uint32_t peers = 0;
  std::uint32_t owner = 0;  ///< Identifies the posting thread's attachment; 0 for no work.
};
}  // namespace detail

/// A handle to wait on, for operations that one thread has posted. A default Work is empty, and
/// dropping a Work cancels nothing.
class Work {
 public:
  Work() = default;

  /// False if it is empty.
  explicit operator bool() const { return receipt_.owner != 0; }

  /// For the library.
  explicit Work(detail::Receipt receipt) : receipt_(receipt) {}
  [[nodiscard]] detail::Receipt receipt() const { return receipt_; }

 private:
  detail::Receipt receipt_;
};

/// The operations of both, which must be the same thread's.
Work operator|(Work a, Work b);

inline Work& operator|=(Work& a, Work b) { return a = a | b; }

}  // namespace farside
