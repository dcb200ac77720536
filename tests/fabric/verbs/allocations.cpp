#include "fabric/verbs/allocations.hpp"

#include <cstddef>
#include <cstdlib>

#include "fabric/verbs/fake/fake.hpp"

namespace {

thread_local std::uint64_t count = 0;

void note() {
  if (!farside::fake::inside()) ++count;
}

}  // namespace

std::uint64_t farside::testing::allocations() { return count; }

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {
#ifdef FARSIDE_SANITIZER_OWNS_MALLOC
void __sanitizer_malloc_hook(const volatile void* /*memory*/, std::size_t /*size*/) { note(); }
#else
void* __libc_malloc(std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);

// operator new comes here too.
void* malloc(std::size_t size) noexcept {
  note();
  return __libc_malloc(size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  note();
  return __libc_memalign(alignment, size);
}
#endif
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
