#pragma once

#include <cstdint>
#include <string>

#include "objects/stores/range/compaction.hpp"
#include "objects/stores/range/reader.hpp"

namespace farside::range {

enum class WriteStatus : std::uint16_t {
  kDone,
  kAbsent,  ///< There was nothing to erase.
  kFull,
  kPinned,  ///< Readers hold every spare version or slot.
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

  /// Puts or, for a tombstone, erases. `reader` is the calling thread's.
  WriteResult write(Entry entry, Origin origin, Reader& reader);

 private:
  /// An upper bound on the size of the live entries. While there is plenty of room, a put does not
  /// look for the entry that it replaces, and so the bound is not exact.
  struct Usage {
    Word bytes : 63;
    Word is_exact : 1;

    static Usage of(Word bytes, bool is_exact) { return {bytes & ~Word{0} >> 1, is_exact}; }
  };

  struct alignas(64) State {
    Word is_taken;
    Word daemon_waits;
    Usage usage;
  };

  class Lock;

  WriteStatus put(Entry entry, Reader& reader);
  WriteStatus erase(Entry tombstone, Reader& reader);
  WriteStatus commit(Entry entry, Reader& reader, std::size_t bytes, bool is_exact);
  bool compact(Entry entry, Reader& reader);

  [[nodiscard]] Local<Usage> usage() const { return state_.local().member(&State::usage); }

  PartitionMemory& memory_;
  std::size_t capacity_;
  std::size_t index_spacing_;
  Region<State> state_;
  Region<RunSlots::VersionSlots> versions_;
};

}  // namespace farside::range
