#pragma once

// What the compiler gives to the software NIC.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace farside::chain {

/// All that a loader needs to install a chain. Requests name a key, a queue or a completion queue
/// by its position in the list here.
///
/// Indices and counts have 32 bits and wrap: `a` has reached `b` if int32_t(a - b) >= 0.
struct Image {
  static constexpr std::size_t kMaxKeys = 256;
  static constexpr std::size_t kMaxTransfer = std::size_t{16} << 20;  ///< Bytes of one request.

  /// Memory that is bound to real bytes at installation, and that instances share.
  struct Slot {
    std::string name{};
    bool is_writable = false;
  };

  /// A memory key. Address 0 is the first byte that it covers. Every key allows reads.
  struct Key {
    std::optional<std::uint32_t> slot{};  ///< If set, the key covers that slot's whole grant.
    std::uint64_t offset = 0;  ///< Otherwise it covers `size` bytes of `memory` from here.
    std::uint64_t size = 0;
    bool is_writable = false;  ///< For scatters, WRITEs and atomics. Needs a writable slot.
  };

  enum class QueueKind : std::uint8_t { kSend, kReceive };

  /// A ring in `memory`. Its size and indices count entries: 64-byte blocks in a send queue (not
  /// requests), 256-byte RECVs in a receive queue. Index i lies at entry i % size.
  struct Queue {
    QueueKind kind = QueueKind::kSend;
    std::uint64_t offset = 0;            ///< A multiple of 64.
    std::uint32_t size = 1;              ///< A power of two.
    bool is_managed = false;             ///< Only a managed queue may be the target of an ENABLE.
    std::uint32_t completion_queue = 0;  ///< Queues may share one.
    std::uint32_t first = 0;             ///< The index of the first entry to run.
    std::uint32_t enabled = 0;  ///< Entries from `first` up to this index may be fetched at once.
  };

  /// The rings and the private data, as they start. Each instance has a copy.
  std::vector<std::byte> memory{};
  std::vector<Slot> slots{};
  std::vector<Key> keys{};
  std::vector<Queue> queues{};  ///< At most one is a receive queue, and calls arrive there.
  std::vector<std::uint32_t> completion_queues{};  ///< The count that each starts with.
  std::size_t call_size = 0;                       ///< Every message has exactly this size.
  std::size_t max_reply_size = 0;                  ///< No SEND is longer.
};

}  // namespace farside::chain
