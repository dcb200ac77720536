#pragma once

// NOLINTBEGIN(readability-identifier-naming)
extern "C" [[gnu::weak]] void __lsan_disable();
extern "C" [[gnu::weak]] void __lsan_enable();
// NOLINTEND(readability-identifier-naming)

namespace farside {

/// Tells LeakSanitizer, if it is there, to overlook what this thread allocates meanwhile. The
/// checker cannot unwind a thread that has crashed, so what that thread's stack owns is leaked.
class LeaksExpected {
 public:
  LeaksExpected() {
    if (__lsan_disable != nullptr) __lsan_disable();
  }
  LeaksExpected(const LeaksExpected&) = delete;
  LeaksExpected& operator=(const LeaksExpected&) = delete;
  ~LeaksExpected() {
    if (__lsan_enable != nullptr) __lsan_enable();
  }
};

}  // namespace farside
