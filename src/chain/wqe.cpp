#include "chain/wqe.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "farside/error.hpp"

namespace farside::chain::wqe {
namespace {

bool is_atomic(Opcode opcode) { return opcode == Opcode::kCompareSwap || opcode == Opcode::kAdd; }
bool gathers(Opcode opcode) { return opcode == Opcode::kWrite || opcode == Opcode::kSend; }

bool has_remote(Opcode opcode) {
  return opcode == Opcode::kWrite || opcode == Opcode::kRead || is_atomic(opcode);
}

bool has_data(Opcode opcode) { return has_remote(opcode) || opcode == Opcode::kSend; }

bool has_target(Opcode opcode) {
  return opcode == Opcode::kWait || opcode == Opcode::kEnable || opcode == Opcode::kEnableReceive;
}

bool has_inline(const Request& request) {
  return gathers(request.opcode) && !request.inline_bytes.empty();
}

/// The bytes ahead of the data segments.
std::size_t header_size(Opcode opcode) {
  if (is_atomic(opcode)) return kResultAt;
  return has_remote(opcode) || has_target(opcode) ? kDataAt : kSendDataAt;
}

std::byte* store_all(std::byte* segment, std::span<const Data> places) {
  for (const Data& place : places) {
    store(segment + kDataLengthAt, place.length);
    store(segment + kDataKeyAt, place.key);
    store(segment + kDataAddressAt, place.address);
    segment += kSegmentSize;
  }
  return segment;
}

void decode_data(std::span<const std::byte> rest, Request& request) {
  while (!rest.empty()) {
    const Data data = Data::at(rest.data());
    if ((data.length & kInline) != 0) {
      const std::size_t length = data.length & ~kInline;
      if (!gathers(request.opcode) || inline_segments(length) * kSegmentSize != rest.size()) {
        throw UsageError("inline bytes must end a WRITE or a SEND");
      }
      const auto bytes = rest.subspan(kInlineBytesAt, length);
      request.inline_bytes.assign(bytes.begin(), bytes.end());
      return;
    }
    request.data.push_back(data);
    rest = rest.subspan(kSegmentSize);
  }
}

}  // namespace

std::string_view name(Opcode opcode) {
  switch (opcode) {
    case Opcode::kNop:
      return "NOP";
    case Opcode::kWrite:
      return "WRITE";
    case Opcode::kSend:
      return "SEND";
    case Opcode::kWait:
      return "WAIT";
    case Opcode::kRead:
      return "READ";
    case Opcode::kCompareSwap:
      return "CAS";
    case Opcode::kAdd:
      return "ADD";
    case Opcode::kEnableReceive:
      return "ENABLE_RECV";
    case Opcode::kEnable:
      return "ENABLE";
  }
  return {};
}

std::size_t segments_of(const Request& request) {
  return header_size(request.opcode) / kSegmentSize +
         (has_data(request.opcode) ? request.data.size() : 0) +
         (has_inline(request) ? inline_segments(request.inline_bytes.size()) : 0);
}

std::vector<std::byte> encode(const Request& request) {
  const Opcode opcode = request.opcode;
  const std::size_t segments = segments_of(request);
  if (!is_well_sized(opcode, segments)) {
    throw UsageError(fmt::format("a {} cannot have {} segments", name(opcode), segments));
  }
  std::vector<std::byte> bytes(blocks_of(segments) * kBlockSize);
  std::byte* const at = bytes.data();
  store(at, reversed(head(opcode, static_cast<std::uint8_t>(segments), request.spare)));
  if (request.is_signalled) store(at + kFlagsAt, kSignalled);
  if (has_target(opcode)) {
    store(at + kTargetIndexAt, request.index);
    store(at + kTargetNumberAt, request.number);
  }
  if (has_remote(opcode)) {
    store(at + kRemoteAddressAt, request.remote.address);
    store(at + kRemoteKeyAt, request.remote.key);
  }
  if (is_atomic(opcode)) {
    store(at + kOperandAt, request.operand);
    store(at + kCompareAt, request.compare);
  }
  if (!has_data(opcode)) return bytes;
  std::byte* const end = store_all(at + header_size(opcode), request.data);
  if (has_inline(request)) {
    store(end, static_cast<std::uint32_t>(request.inline_bytes.size() | kInline));
    std::ranges::copy(request.inline_bytes, end + kInlineBytesAt);
  }
  return bytes;
}

Request decode(std::span<const std::byte> bytes) {
  if (bytes.size() < kSegmentSize) throw UsageError("a request has at least 16 bytes");
  const std::byte* const at = bytes.data();
  const auto opcode = static_cast<Opcode>(at[kOpcodeAt]);
  const std::size_t segments = load<std::uint8_t>(at + kSegmentsAt);
  if (!is_well_sized(opcode, segments) || segments * kSegmentSize > bytes.size()) {
    throw UsageError(fmt::format("{} bytes hold no request with opcode {:#04x} and {} segments",
                                 bytes.size(), static_cast<unsigned>(opcode), segments));
  }
  const auto first = load<std::uint64_t>(at);
  Request request{.opcode = opcode,
                  .is_signalled = (load<std::uint8_t>(at + kFlagsAt) & kSignalled) != 0,
                  .spare = (first >> 40 << 24) | ((first >> 8) & 0xff'ffff)};
  if (has_target(opcode)) {
    request.index = load<std::uint32_t>(at + kTargetIndexAt);
    request.number = load<std::uint32_t>(at + kTargetNumberAt);
  }
  if (has_remote(opcode)) request.remote = Remote::of(at);
  if (is_atomic(opcode)) {
    request.operand = load<std::uint64_t>(at + kOperandAt);
    request.compare = load<std::uint64_t>(at + kCompareAt);
  }
  if (has_data(opcode)) {
    decode_data(bytes.first(segments * kSegmentSize).subspan(header_size(opcode)), request);
  }
  return request;
}

std::vector<std::byte> encode_receive(std::span<const Data> places) {
  if (places.size() > kMaxReceivePlaces) {
    throw UsageError(fmt::format("a RECV scatters to at most {} places, not {}", kMaxReceivePlaces,
                                 places.size()));
  }
  std::vector<std::byte> bytes(kReceiveSize);
  std::byte* const end = store_all(bytes.data(), places);
  if (places.size() < kMaxReceivePlaces) store(end + kDataKeyAt, kEndOfPlacesKey);
  return bytes;
}

std::vector<Data> decode_receive(std::span<const std::byte> bytes) {
  if (bytes.size() < kReceiveSize) throw UsageError("a RECV has 256 bytes");
  std::vector<Data> places;
  for (std::size_t at = 0; at < kReceiveSize; at += kSegmentSize) {
    const Data place = Data::at(&bytes[at]);
    if (place.key == kEndOfPlacesKey) break;
    places.push_back(place);
  }
  return places;
}

}  // namespace farside::chain::wqe
