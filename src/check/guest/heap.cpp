// The guest's malloc. Each thread allocates from its own area, so an address depends only on what
// that thread has done. The checker traps accesses to small blocks that are free, and all of those
// look alike, so a loop that allocates and frees comes back to the same state.

#include <malloc.h>

#include <bit>
#include <cstring>
#include <new>

#include "base/system.hpp"
#include "check/guest/guest.hpp"

namespace farside::checker::guest {
namespace {

constexpr Word kAlignment = 16;

/// A block's record holds twice its size or, if it is free, 1 plus the next free block's address.
Word& record_of(Word block) {
  const Word offset = block % area::kBytes;
  return *reinterpret_cast<Word*>(block - offset + area::kBlockRecords + offset / 2);
}

bool is_ours(const void* block) {
  return area::contains(to_word(block)) && to_word(block) % area::kBytes < area::kHeapBytes;
}

/// The logarithm of a small block's capacity, which includes a spare word to trap an overrun.
Word order_of(Word size) {
  const Word words = (size + sizeof(Word) - 1) / sizeof(Word) + 1;
  return std::bit_width(std::max(words * sizeof(Word), kAlignment) - 1);
}

/// Takes fresh addresses from a part of the heap.
Word extend(Word& used, Word part, Word size, Word alignment) {
  const Word offset = (used + alignment - 1) & -alignment;
  used = offset + size;
  if (used > area::kHeapPartBytes) cannot_model("a thread that allocates over 5 GiB in all");
  return area::of(self->number) + part + offset;
}

/// Large blocks are not reused.
void* allocate_large(Word& used, Word part, Word size, Word alignment) {
  constexpr Word kMoreThanAnyMachineHas = Word{1} << 46;
  if (size > kMoreThanAnyMachineHas) return nullptr;
  const Word block = extend(used, part, size, std::max(alignment, kSmallBytes));
  record_of(block) = 2 * size;
  return reinterpret_cast<void*>(block);
}

void* allocate_aligned(Word alignment, Word size) {
  if (self->allocates_data) {
    return reinterpret_cast<void*>(
        extend(self->data_used, area::kData + kSmallBytes, size, alignment));
  }
  size = std::max(size, alignment > kAlignment ? alignment : 1);
  if (size >= kSmallBytes)
    return allocate_large(self->large_used, area::kLargeBlocks, size, alignment);

  const Word order = order_of(size);
  Word block = self->free_blocks[order];
  if (block != 0) {
    self->free_blocks[order] = record_of(block) - 1;
  } else {
    block = extend(self->small_used, 0, Word{1} << order, Word{1} << order);
  }
  record_of(block) = 2 * size;
  call(Service::kOpenBlock, block, size);
  return reinterpret_cast<void*>(block);
}

void* allocate(Word size) { return allocate_aligned(kAlignment, size); }

Word usable_size(void* pointer) {
  return is_ours(pointer) ? record_of(to_word(pointer)) / 2
                          : call_original(malloc_usable_size, pointer);
}

/// What the process had allocated before the guest started is not reused.
void release(void* pointer) {
  if (pointer == nullptr) return;
  if (!is_ours(pointer)) {
    if (!area::contains(to_word(pointer)))
      call(Service::kCloseBlock, pointer, usable_size(pointer));
    return;
  }
  const Word block = to_word(pointer);
  Word& record = record_of(block);
  if (block % kAlignment != 0 || record == 0 || record % 2 != 0) {
    fail(Violation::Kind::kCrash, "the program frees memory that is not allocated");
  }
  const Word size = std::exchange(record, 1) / 2;
  const bool is_reusable = call(Service::kCloseBlock, block, size) != 0;
  if (is_reusable && size < kSmallBytes)
    record += std::exchange(self->free_blocks[order_of(size)], block);
}

void* reallocate(void* old, Word size) {
  void* fresh = allocate(size);
  if (fresh == nullptr || old == nullptr) return fresh;
  std::memcpy(fresh, old, std::min(size, usable_size(old)));
  release(old);
  return fresh;
}

void* allocate_array(Word count, Word size) {
  Word bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) return nullptr;
  if (bytes >= kSmallBytes)
    return allocate_large(self->zeroed_used, area::kZeroedBlocks, bytes, kAlignment);
  return std::memset(allocate(bytes), 0, bytes);
}

int allocate_into(void** result, Word alignment, Word size) {
  *result = allocate_aligned(alignment, size);
  return *result == nullptr ? ENOMEM : 0;
}

void* new_aligned(Word size, Word alignment) {
  void* block = allocate_aligned(alignment, size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void* new_object(Word size) { return new_aligned(size, kAlignment); }

}  // namespace

std::vector<Replacement> heap_replacements() {
  std::vector<Replacement> all = {replace("malloc", allocate),
                                  replace("calloc", allocate_array),
                                  replace("realloc", reallocate),
                                  replace("free", release),
                                  replace("memalign", allocate_aligned),
                                  replace("aligned_alloc", allocate_aligned),
                                  replace("posix_memalign", allocate_into),
                                  replace("malloc_usable_size", usable_size)};
  // The C++ library's `new` and `delete` call the functions above, but a sanitizer's or another
  // allocator's do not, so those are replaced too. The program's own stay, since they may do more.
  if (dlsym(RTLD_DEFAULT, "malloc") == dlsym(RTLD_DEFAULT, "__libc_malloc")) return all;
  for (const char* name : {"_Znwm", "_Znam"}) all.push_back(replace(name, new_object));
  for (const char* name : {"_ZnwmRKSt9nothrow_t", "_ZnamRKSt9nothrow_t"}) {
    all.push_back(replace(name, allocate));
  }
  for (const char* name : {"_ZnwmSt11align_val_t", "_ZnamSt11align_val_t"}) {
    all.push_back(replace(name, new_aligned));
  }
  for (const char* name :
       {"_ZdlPv", "_ZdaPv", "_ZdlPvm", "_ZdaPvm", "_ZdlPvSt11align_val_t", "_ZdaPvSt11align_val_t",
        "_ZdlPvmSt11align_val_t", "_ZdaPvmSt11align_val_t"}) {
    all.push_back(replace(name, release));
  }
  return all;
}

}  // namespace farside::checker::guest
