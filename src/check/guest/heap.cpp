// The guest's malloc. Each thread allocates from its own area, so an address depends only on what
// that thread has done. A free block is all zeros, so a loop that allocates and frees comes back to
// the same state.

#include <malloc.h>

#include <bit>
#include <cstring>
#include <new>

#include "base/system.hpp"
#include "check/guest/guest.hpp"

namespace farside::checker::guest {
namespace {

constexpr Word kSmallest = 16;

/// The logarithm of a block's size while it is in use, and the next free block while it is free.
Word& record_of(Word block) {
  const Word offset = block % area::kBytes;
  return *reinterpret_cast<Word*>(block - offset + area::kBlockRecords + offset / 2);
}

bool is_ours(const void* block) {
  return area::contains(to_word(block)) && to_word(block) % area::kBytes < area::kHeapBytes;
}

void* allocate_data(Word size, Word alignment) {
  const Word start = base::round_up(sizeof(ThreadData) + self->data_used, alignment);
  self->data_used = start + size - sizeof(ThreadData);
  return reinterpret_cast<std::byte*>(self) + start;
}

/// A block is aligned to its size.
void* allocate_aligned(Word alignment, Word size) {
  if (self->allocates_data) return allocate_data(size, alignment);
  if (size > area::kHeapBytes) return nullptr;
  const auto order =
      static_cast<Word>(std::bit_width((size - (size != 0)) | (alignment - 1) | (kSmallest - 1)));
  Word block = self->free_blocks[order];
  if (block != 0) {
    self->free_blocks[order] = record_of(block) & ~Word{1};
  } else {
    const Word offset = ((self->heap_used - 1) | ((Word{1} << order) - 1)) + 1;
    self->heap_used = offset + (Word{1} << order);
    if (self->heap_used > area::kHeapBytes) cannot_model("a thread that allocates over 16 GiB");
    block = area::of(self->number) + offset;
  }
  record_of(block) = 2 * order;
  return reinterpret_cast<void*>(block);
}

void* allocate(Word size) { return allocate_aligned(kSmallest, size); }

/// What the process had allocated before the guest started is left alone.
void release(void* pointer) {
  if (!is_ours(pointer)) return;
  const Word block = to_word(pointer);
  Word& record = record_of(block);
  if (block % kSmallest != 0 || record == 0 || record % 2 != 0) {
    fail(Violation::Kind::kCrash, "the program frees memory that is not allocated");
  }
  const Word order = record / 2;
  record = self->free_blocks[order] | 1;
  if (call(Service::kDiscard, block, Word{1} << order) != 0) self->free_blocks[order] = block;
}

Word usable_size(void* pointer) {
  if (pointer == nullptr) return 0;
  if (is_ours(pointer)) return Word{1} << record_of(to_word(pointer)) / 2;
  return (static_cast<Word*>(pointer)[-1] & ~Word{7}) - 2 * sizeof(Word);  // glibc's header
}

void* reallocate(void* old, Word size) {
  if (is_ours(old) && size <= usable_size(old)) return old;
  void* fresh = allocate(size);
  if (fresh == nullptr || old == nullptr) return fresh;
  std::memcpy(fresh, old, std::min(size, usable_size(old) + (is_ours(old) ? 0 : sizeof(Word))));
  release(old);
  return fresh;
}

void* allocate_array(Word count, Word size) {
  Word bytes = 0;
  if (__builtin_mul_overflow(count, size, &bytes)) return nullptr;
  if (bytes > kLargestZeroed && bytes <= area::kHeapBytes)
    self->free_blocks[std::bit_width(bytes - 1)] = 0;
  return allocate(bytes);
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

void* new_object(Word size) { return new_aligned(size, kSmallest); }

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
  // The library's operators would call those, but a sanitizer's or an allocator's would not. The
  // program's own stay, since they may do more.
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
