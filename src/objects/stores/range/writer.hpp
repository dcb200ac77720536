#pragma once

#include <cstdint>
#include <string>

#include "objects/stores/range/tree.hpp"

namespace farside::range {

enum class WriteStatus : std::uint16_t {
  kDone,
  kAbsent,  ///< There was nothing to erase.
  kFull,
  kPinned,  ///< Readers hold every spare version or page.
};

/// How one try of a write ended. It is also the answer to a remote write.
struct WriteResult {
  WriteStatus status;
  std::uint16_t version = 0;  ///< With `kPinned`, the low bits of the current version.
};

/// Whether a write is the host's own, or one that its daemon makes for another node.
enum class Origin : std::uint8_t { kHost, kRemote };

/// Makes the writes of one partition. The threads of its host take turns, and use only the CPU.
class Writer {
 public:
  /// Every participant builds it, and only the host uses it.
  Writer(const Object& store, const std::string& part, PartitionMemory& memory,
         const RangeOptions& options, Where where);

  /// Puts or, for a tombstone, erases.
  WriteResult write(Entry entry, Origin origin);

 private:
  /// The next version. It has every write that has returned.
  struct Next {
    Root root;
    Word live_bytes;
    Pages::State pages;
  };

  struct alignas(64) State {
    Word is_taken;
    Word daemon_waits;
    Word is_changing;       ///< Stays set if a write throws when it has changed a part of the tree.
    Word registered_bytes;  ///< On verbs, the card reaches this much of the pages.
    Next next;
  };

  struct ThreadState {
    Tree::Scratch scratch;
    bool is_connected = false;  ///< To its own node, which a compaction needs.
  };

  class Lock;

  WriteStatus write_locked(Entry entry);
  void compact(const Root& root);
  bool can_compact();
  void register_pages(PageNumber highest, std::size_t entry_bytes);

  PartitionMemory& memory_;
  std::size_t capacity_;
  bool is_on_verbs_ = memory_.node.fabric() == "verbs";
  Region<State> state_;
  Buffer<Pages::Version> old_versions_;
  PerThread<ThreadState> threads_;
};

}  // namespace farside::range
