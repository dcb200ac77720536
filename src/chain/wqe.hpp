#pragma once

// Work requests in the format of mlx5 cards (infiniband/mlx5dv.h). See docs/chain-internals.md.
//
// A request is a row of 16-byte segments, and takes up whole 64-byte blocks of a ring:
//
//   NOP            control, anything
//   SEND           control, (data | inline)...           gathers a message
//   WRITE          control, remote, (data | inline)...   gathers, and stores at `remote`
//   READ           control, remote, data...              loads from `remote`, and scatters
//   compare-swap   control, remote, atomic, data         the old word goes to `data` (8 bytes)
//   add            control, remote, atomic, data         likewise
//   WAIT, ENABLE   control, target
//   RECV           data...                               in a receive queue; it has no control
//
// Every field is big-endian, the operands of atomics too. The word that an atomic works on is
// little-endian, and its old bytes are returned as they lay.

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace farside::chain::wqe {

static_assert(std::endian::native == std::endian::little);

inline constexpr std::size_t kSegmentSize = 16;
inline constexpr std::size_t kBlockSize = 64;
inline constexpr std::size_t kMaxSegments = 63;
inline constexpr std::size_t kMaxBlocks = 16;
inline constexpr std::size_t kMaxReceivePlaces = 16;
inline constexpr std::size_t kReceiveSize = kMaxReceivePlaces * kSegmentSize;

inline constexpr std::uint8_t kSignalled = 0x08;         ///< In the flags: count a completion.
inline constexpr std::uint32_t kInline = 0x8000'0000;    ///< In a length: the bytes follow it.
inline constexpr std::uint32_t kEndOfPlacesKey = 0x100;  ///< Ends a RECV of under 16 places.

enum class Opcode : std::uint8_t {
  kNop = 0x00,
  kWrite = 0x08,
  kSend = 0x0a,
  kWait = 0x0f,
  kRead = 0x10,
  kCompareSwap = 0x11,
  kAdd = 0x12,
  kEnableReceive = 0x16,
  kEnable = 0x17,
};

/// "WRITE", say. Empty for a byte that is no opcode.
[[nodiscard]] std::string_view name(Opcode opcode);

/// Where fields lie, in bytes from the start of a request.
inline constexpr std::size_t kOpcodeAt = 3;
inline constexpr std::size_t kSpareAt = 4;  ///< 3 bytes. Bytes 0 to 2 are ignored as well.
inline constexpr std::size_t kSegmentsAt = 7;
inline constexpr std::size_t kFlagsAt = 11;
inline constexpr std::size_t kRemoteAddressAt = 16;
inline constexpr std::size_t kRemoteKeyAt = 24;
inline constexpr std::size_t kTargetIndexAt = 24;
inline constexpr std::size_t kTargetNumberAt = 28;
inline constexpr std::size_t kOperandAt = 32;  ///< The addend, or what a compare-swap installs.
inline constexpr std::size_t kCompareAt = 40;
inline constexpr std::size_t kResultAt = 48;    ///< An atomic's data segment.
inline constexpr std::size_t kSendDataAt = 16;  ///< A SEND's first data segment.
inline constexpr std::size_t kDataAt = 32;      ///< A READ's or a WRITE's.

/// Where fields lie, in bytes from the start of a data segment.
inline constexpr std::size_t kDataLengthAt = 0;
inline constexpr std::size_t kDataKeyAt = 4;
inline constexpr std::size_t kDataAddressAt = 8;
inline constexpr std::size_t kInlineBytesAt = 4;

template <std::unsigned_integral T>
[[nodiscard]] constexpr T reversed(T value) {
  return static_cast<T>(__builtin_bswap64(value) >> (64 - 8 * sizeof(T)));
}

/// Reads a big-endian field.
template <std::unsigned_integral T>
[[nodiscard]] T load(const std::byte* field) {
  T value;
  std::memcpy(&value, field, sizeof value);
  return reversed(value);
}

template <std::unsigned_integral T>
void store(std::byte* field, T value) {
  value = reversed(value);
  std::memcpy(field, &value, sizeof value);
}

[[nodiscard]] constexpr std::size_t blocks_of(std::size_t segments) {
  return (segments * kSegmentSize + kBlockSize - 1) / kBlockSize;
}

/// A request's first 8 bytes, as the word that a compare-swap sees there. The low 24 bits of
/// `spare` go in the QP number, and the next 24 in bytes 0 to 2.
[[nodiscard]] constexpr std::uint64_t head(Opcode opcode, std::uint8_t segments,
                                           std::uint64_t spare = 0) {
  return reversed((spare >> 24 << 40) | (std::uint64_t{static_cast<std::uint8_t>(opcode)} << 32) |
                  ((spare & 0xff'ffff) << 8) | segments);
}

/// The place that a READ, a WRITE or an atomic works on.
struct Remote {
  std::uint32_t key = 0;
  std::uint64_t address = 0;

  [[nodiscard]] static Remote of(const std::byte* request) {
    return {load<std::uint32_t>(request + kRemoteKeyAt),
            load<std::uint64_t>(request + kRemoteAddressAt)};
  }
  bool operator==(const Remote&) const = default;
};

/// A place to gather from or scatter to. One of length 0 moves nothing, and is not checked.
struct Data {
  std::uint32_t key = 0;
  std::uint64_t address = 0;
  std::uint32_t length = 0;

  [[nodiscard]] static Data at(const std::byte* segment) {
    return {load<std::uint32_t>(segment + kDataKeyAt),
            load<std::uint64_t>(segment + kDataAddressAt),
            load<std::uint32_t>(segment + kDataLengthAt)};
  }
  bool operator==(const Data&) const = default;
};

/// The segments that `length` inline bytes take up, with their 4-byte header.
[[nodiscard]] constexpr std::size_t inline_segments(std::size_t length) {
  return (kInlineBytesAt + length + kSegmentSize - 1) / kSegmentSize;
}

/// A request of a send queue, taken apart. Fields that its opcode lacks are not encoded.
struct Request {
  Opcode opcode = Opcode::kNop;
  bool is_signalled = false;
  std::uint64_t spare = 0;  ///< 48 bits that the NIC ignores: see head().
  Remote remote{};
  std::vector<Data> data{};
  std::vector<std::byte> inline_bytes{};  ///< WRITE and SEND: gathered after `data`.
  std::uint64_t operand = 0;
  std::uint64_t compare = 0;
  std::uint32_t index = 0;   ///< WAIT: a count of completions. ENABLE: of blocks, or of RECVs.
  std::uint32_t number = 0;  ///< WAIT: a completion queue. ENABLE: a queue.

  bool operator==(const Request&) const = default;
};

[[nodiscard]] std::size_t segments_of(const Request& request);

/// The request's bytes, padded to whole blocks. To post it as a NOP, which may have any size, zero
/// the byte at kOpcodeAt. Throws UsageError past kMaxSegments.
[[nodiscard]] std::vector<std::byte> encode(const Request& request);

/// The request at the start of `bytes`. Throws UsageError if it is malformed, or has inline bytes
/// ahead of a data segment, which the NIC accepts but a Request cannot hold.
[[nodiscard]] Request decode(std::span<const std::byte> bytes);

/// The kReceiveSize bytes of a RECV. Throws UsageError past kMaxReceivePlaces.
[[nodiscard]] std::vector<std::byte> encode_receive(std::span<const Data> places);
[[nodiscard]] std::vector<Data> decode_receive(std::span<const std::byte> bytes);

/// Whether `segments` is a size that `opcode` may have. False for a byte that is no opcode.
[[nodiscard]] constexpr bool is_well_sized(Opcode opcode, std::size_t segments) {
  switch (opcode) {
    case Opcode::kNop:
    case Opcode::kSend:
      return segments >= 1 && segments <= kMaxSegments;
    case Opcode::kWrite:
    case Opcode::kRead:
    case Opcode::kWait:
    case Opcode::kEnable:
    case Opcode::kEnableReceive:
      return segments >= 2 && segments <= kMaxSegments;
    case Opcode::kCompareSwap:
    case Opcode::kAdd:
      return segments == 4;
  }
  return false;
}

}  // namespace farside::chain::wqe
