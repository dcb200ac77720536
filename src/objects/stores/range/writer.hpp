#pragma once

#include <cstdint>
#include <string>

#include "objects/stores/range/reader.hpp"
#include "objects/stores/range/slots.hpp"

namespace farside::range {

enum class Written : std::uint8_t {
  kYes,
  kAbsent,  ///< There was nothing to erase.
  kFull,
  kPinned,  ///< Readers hold every spare version or slot.
};

enum class Origin : std::uint8_t { kHost, kShipped };

/// The writes of one partition, which the threads of its host make in turn and by the CPU alone.
class Writer {
 public:
  /// Every participant builds it, and only the host uses it.
  Writer(const Object& store, const std::string& part, Memory& memory, const RangeOptions& options,
         Where where);

  /// Puts or, for a tombstone, erases. `reader` is the calling thread's.
  Written write(Entry entry, Origin origin, Reader& reader);

 private:
  /// No less than the size of the live entries. While there is plenty of room, a put does not look
  /// for an entry that it replaces, and the count is not exact.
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

  class Turn;

  Written put(Entry entry, Reader& reader);
  Written erase(Entry tombstone, Reader& reader);
  Written commit(Entry entry, Reader& reader, std::size_t bytes, bool is_exact);
  bool compact(Entry entry, Reader& reader);

  [[nodiscard]] Local<Usage> usage() const { return state_.local().member(&State::usage); }

  Memory& memory_;
  std::size_t capacity_;
  std::size_t index_spacing_;
  Region<State> state_;
  Region<Slots::Tenant> tenants_;
};

}  // namespace farside::range
