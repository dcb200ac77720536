#include "fabric/verbs/allocations.hpp"

#include <cstddef>
#include <cstdlib>

#include "fabric/verbs/fake/fake.hpp"

namespace {

/// Volatile, because a compiler may assume that malloc changes no variable of the program.
thread_local volatile std::uint64_t allocation_count = 0;

void count_allocation() {
  if (!farside::fake::inside()) allocation_count = allocation_count + 1;
}

}  // namespace

std::uint64_t farside::testing::allocations() { return allocation_count; }

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
#ifdef FARSIDE_SANITIZER_OWNS_MALLOC
void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*size*/) {
  count_allocation();
}
#else
void* __libc_malloc(std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

// operator new comes here too.
void* malloc(std::size_t size) noexcept {
  count_allocation();
  return __libc_malloc(size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  count_allocation();
  return __libc_memalign(alignment, size);
}
#endif
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
