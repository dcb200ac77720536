#pragma once

#include <sys/mman.h>

#include <new>

#include "base/system.hpp"

namespace farside::checker {

/// A `T` that this process shares with the copies that it forks. Throws ResourceError.
template <class T>
class Shared {
 public:
  Shared() {
    void* pages =
        mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) base::throw_system_error("map memory for the checker's workers");
    value_ = new (pages) T();
  }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() { munmap(value_, sizeof(T)); }

  T* operator->() const { return value_; }

 private:
  T* value_;
};

}  // namespace farside::checker
