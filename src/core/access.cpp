// The CPU's accesses that are not inline.

#include "farside/detail/access.hpp"

#include "base/words.hpp"
#include "core/misuse.hpp"
#include "farside/detail/direct.hpp"

namespace farside::detail {
namespace {

[[noreturn]] void throw_null(Where where) {
  core::misuse(where, "this Local is null; take one from a region or a buffer");
}

}  // namespace

void load_bytes(void* to, Place from, std::size_t size, Where where) {
  if (from.key == 0 && size != 0) throw_null(where);
  base::copy_words(to, from.address, size, base::Shared::kSource);
}

void store_bytes(Place to, const void* from, std::size_t size, Where where) {
  if (to.key == 0 && size != 0) throw_null(where);
  base::copy_words(to.address, from, size, base::Shared::kDestination);
  this_thread.unfenced = true;
}

Word indirect_fetch_add(Place /*at*/, Word /*n*/, Where where) { throw_null(where); }

Word indirect_compare_swap(Place /*at*/, Word /*expected*/, Word /*desired*/, Where where) {
  throw_null(where);
}

void* open_view(Place at, std::size_t /*size*/, Where /*where*/) {
  if (!__atomic_load_n(&stores_are_untracked, __ATOMIC_RELAXED)) {
    __atomic_store_n(&stores_are_untracked, true, __ATOMIC_RELAXED);
  }
  return at.address;
}

}  // namespace farside::detail
