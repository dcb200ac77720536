#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "farside/error.hpp"
#include "farside/object.hpp"
#include "farside/objects/topology.hpp"

namespace farside {

namespace heaps {
class Arenas;

/// For the library: a guard's claim on one block, which is counted at the block's host.
struct Pin {
  Word pointer = 0;
  std::uint8_t slot = 0;    ///< The hazard slot in which the thread has announced the block.
  bool is_counted = false;  ///< Whether the release must take it off the block's count.
};
}  // namespace heaps

/// The size of a Heap, and where its blocks go.
struct HeapOptions {
  /// Room for blocks, each rounded up to `Heap::kGranuleBytes`. Bookkeeping takes 13% more, and 256
  /// bytes for each thread that a participant may have.
  std::size_t bytes_per_host = std::size_t{64} << 20;
  /// The participants that hold blocks. None means all, or with a topology the preferred ones.
  Ranks hosts = {};
  /// The nodes that build the heap. None means every node.
  Ranks participants = {};
  /// Says which hosts to try first if a call names none. Without a topology, a host tries itself
  /// first, and any other node takes the hosts in turn.
  std::optional<Topology> topology = {};
};

/// No host that was tried has room for a block. The heap is unchanged and stays usable. The search
/// is no snapshot, so it may miss room that other calls take or free while it runs.
class HeapFullError : public ResourceError {
 public:
  using ResourceError::ResourceError;
};

/// A marked pointer in a link says that the block which holds the link is being unlinked.
template <class T>
[[nodiscard]] Remote<T> marked(Remote<T> pointer) {
  return Remote<T>::unpack(pointer.pack() | 1);
}
template <class T>
[[nodiscard]] Remote<T> unmarked(Remote<T> pointer) {
  return Remote<T>::unpack(pointer.pack() & ~Word{1});
}
template <class T>
[[nodiscard]] bool is_marked(Remote<T> pointer) {
  return (pointer.pack() & 1) != 0;
}

/// Blocks of network memory that any thread of any participant allocates and frees. A pointer to
/// one is a plain `Remote<T>`, and a link is network memory that holds a pointer. No call takes a
/// lock, needs a host's CPU, or addresses a node whose memory it does not use. See
/// docs/remote-memory.md.
class Heap {
 public:
  /// Blocks start and end on multiples of this.
  static constexpr std::size_t kGranuleBytes = 64;
  static constexpr std::size_t kMaxBytesPerHost = std::size_t{32} << 30;

  class Guard;

  Heap(Node& node, std::string_view name, const HeapOptions& options = {},
       Where where = Where::current());
  Heap(const Heap&) = delete;
  Heap& operator=(const Heap&) = delete;
  ~Heap();

  // A new block's contents have landed on return. These throw HeapFullError if there is no room on
  // the host that is named or, if none is named, on any host that has not failed.

  template <Plain T>
  [[nodiscard]] Remote<T> allocate(const T& value, Where where = Where::current()) {
    return Remote<T>::unpack(allocate_block({}, 1, size_of<T>(), &value, where));
  }
  template <Plain T>
  [[nodiscard]] Remote<T> allocate_on(Rank host, const T& value, Where where = Where::current()) {
    return Remote<T>::unpack(allocate_block(host, 1, size_of<T>(), &value, where));
  }

  /// Allocates `count` zeroed elements.
  template <Plain T>
  [[nodiscard]] RemoteSpan<T> allocate_array(std::size_t count, Where where = Where::current()) {
    const Word block = allocate_block({}, count, size_of<T>(), nullptr, where);
    return RemoteSpan<T>(Remote<T>::unpack(block), count);
  }
  template <Plain T>
  [[nodiscard]] RemoteSpan<T> allocate_array_on(Rank host, std::size_t count,
                                                Where where = Where::current()) {
    const Word block = allocate_block(host, count, size_of<T>(), nullptr, where);
    return RemoteSpan<T>(Remote<T>::unpack(block), count);
  }

  /// Passes a global fence, and frees a block as soon as no guard protects it. No unmarked link may
  /// still point to it. For an array, pass its `start()`. Throws UsageError, and changes nothing,
  /// unless `block` is the pointer of one that is neither freed nor retired. Like a barrier, the
  /// fence may report any failure that is not acknowledged; the block is then unchanged.
  template <class T>
  void free(Remote<T> block, Where where = Where::current()) {
    retire_block("free", block.pack(), sizeof(T), where);
  }

  /// Another name for `free`, as used in lock-free algorithms.
  template <class T>
  void retire(Remote<T> block, Where where = Where::current()) {
    retire_block("retire", block.pack(), sizeof(T), where);
  }

  /// A remote compare-swap on a link, in the heap or outside it, that has landed on return.
  /// Returns what the link held.
  template <class T>
  Remote<T> compare_swap(Remote<Remote<T>> link, std::type_identity_t<Remote<T>> expected,
                         std::type_identity_t<Remote<T>> desired, Where where = Where::current()) {
    return Remote<T>::unpack(
        swap_link(Remote<Word>::unpack(link.pack()), expected.pack(), desired.pack(), where));
  }

  /// The bytes of `host` that no block takes. Exact only while nobody allocates or frees there.
  [[nodiscard]] std::size_t free_bytes(Rank host, Where where = Where::current());

  /// The nodes that hold blocks, in ascending order.
  [[nodiscard]] const Ranks& hosts() const;

 private:
  template <class T>
  static constexpr std::size_t size_of() {
    static_assert(alignof(T) <= kGranuleBytes, "a heap aligns blocks to 64 bytes and no more");
    return sizeof(T);
  }

  Word allocate_block(std::optional<Rank> host, std::size_t count, std::size_t element_bytes,
                      const void* value, Where where);
  void retire_block(const char* method, Word pointer, std::size_t likely_bytes, Where where);
  Word swap_link(Remote<Word> link, Word expected, Word desired, Where where);

  Object object_;
  std::unique_ptr<heaps::Arenas> arenas_;
};

/// Keeps blocks from being reused, until it releases them or ends, or its node fails. All that its
/// thread has posted to a block by then takes effect before the reuse. It belongs to one thread,
/// whose calls on it throw UsageError once the heap is destroyed. It then releases nothing.
class Heap::Guard {
 public:
  /// The blocks that one guard protects at a time.
  static constexpr std::size_t kMaxBlocks = 16;

  explicit Guard(Heap& heap, Where where = Where::current());
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard();

  /// Reads `link`, and protects the block that it points to. The link must lie outside the heap or
  /// in a protected block. A null or marked pointer is returned as it is, and protects nothing.
  template <class T>
  [[nodiscard]] Remote<T> protect(Remote<Remote<T>> link, Where where = Where::current()) {
    return Remote<T>::unpack(protect_link(Remote<Word>::unpack(link.pack()), where));
  }

  /// For structures without marks. Announces `block`, and then calls `is_linked()` once, which must
  /// tell whether the block is still in the structure. If it is, protects it and returns true.
  template <class T, class Predicate>
  [[nodiscard]] bool try_protect(Remote<T> block, Predicate is_linked,
                                 Where where = Where::current()) {
    return protect_block(block.pack(), detail::Predicate(is_linked), where);
  }

  /// Undoes one protection early, as a traversal does behind itself. Ignores null and marked
  /// pointers.
  template <class T>
  void release(Remote<T> block, Where where = Where::current()) {
    release_block(block.pack(), where);
  }

 private:
  Word protect_link(Remote<Word> link, Where where);
  bool protect_block(Word block, detail::Predicate is_linked, Where where);
  void release_block(Word block, Where where);
  void release_last();
  [[nodiscard]] const Object& object() const;

  Heap& heap_;
  std::weak_ptr<void> heap_lifetime_;
  Where where_;
  std::array<heaps::Pin, kMaxBlocks> pins_;
  std::size_t count_ = 0;
};

}  // namespace farside
