#pragma once

// The wire format. The node that connects sends its token, and then both send messages, each after
// a word that gives its size. A message is a header and then records; a record is followed by its
// payload, padded to whole words. Each side numbers its messages from 1, and carries out the
// other's in order. Numbers are little-endian.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace farside::fabric::ofi {

static_assert(std::endian::native == std::endian::little);

using Sequence = std::uint64_t;

struct Header {
  /// The receiver's messages up to this number have taken effect. All their replies are in this
  /// message or an earlier one.
  Sequence acknowledged;
  /// Not 0 if the sender wants this message acknowledged at once, not with the next traffic.
  std::uint64_t wants_ack;
};

/// One request, or one reply.
struct Record {
  enum class Kind : std::uint16_t {
    kPut,          ///< The payload is the bytes.
    kGet,          ///< No payload.
    kFetchAdd,     ///< The payload is `Operands`.
    kCompareSwap,  ///< The payload is `Operands`.
    kReply,        ///< To the oldest unanswered get or atomic. The payload is the result.
  };

  Kind kind;
  std::uint16_t segment;
  std::uint32_t size;
  std::uint64_t offset;
};

using Operands = std::array<std::uint64_t, 2>;

inline constexpr std::size_t kMessageBytes = std::size_t{63} << 10;  // one packet on loopback
inline constexpr std::size_t kLargestPayload = kMessageBytes - sizeof(Header) - sizeof(Record);

/// A node asks for no more while this many of its messages are unacknowledged, or this many bytes
/// of replies are due. So neither side buffers more than about 6 MiB for the other, and neither
/// ever has to stop receiving.
inline constexpr Sequence kMostUnacknowledged = 64;
inline constexpr std::size_t kMostReplyBytes = std::size_t{2} << 20;

/// A secret that admits one peer once. It reaches that peer over the control plane.
struct Token {
  std::uint64_t rank = 0;  ///< Of that peer.
  std::array<unsigned char, 24> secret = {};
};

}  // namespace farside::fabric::ofi
