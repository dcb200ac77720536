#include "chain/show/decoding.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "farside/error.hpp"

namespace farside::chain::show {
namespace {

using wqe::Opcode;

std::optional<wqe::Request> try_decode(std::span<const std::byte> bytes) {
  try {
    return wqe::decode(bytes);
  } catch (const UsageError&) {
    return std::nullopt;
  }
}

std::vector<wqe::Data> written_by(const DecodedRequest& decoded) {
  if (!decoded.request) return {};
  const wqe::Request& request = *decoded.request;
  if (request.opcode == Opcode::kSend) return {};
  wqe::Data remote = {request.remote.key, request.remote.address, sizeof(Word)};
  if (request.opcode == Opcode::kWrite) {
    remote.length = static_cast<std::uint32_t>(request.inline_bytes.size());
    for (const wqe::Data& data : request.data) remote.length += data.length;
    return {remote};
  }
  std::vector<wqe::Data> places = request.data;
  if (decoded.is(Opcode::kCompareSwap) || decoded.is(Opcode::kAdd)) places.push_back(remote);
  return places;
}

std::string control_field(std::size_t at) {
  if (at == wqe::kOpcodeAt) return "opcode";
  if (at == wqe::kSegmentsAt) return "size";
  return at < wqe::kSegmentsAt ? "spare" : "flags";
}

std::string data_field(const DecodedRequest& decoded, std::size_t at) {
  const std::size_t segment = at / wqe::kSegmentSize;
  if (segment >= decoded.request->data.size()) return "inline";
  const std::size_t byte = at % wqe::kSegmentSize;
  if (byte >= wqe::kDataAddressAt) return fmt::format("data{}.address", segment);
  return fmt::format("data{}.{}", segment, byte >= wqe::kDataKeyAt ? "key" : "length");
}

}  // namespace

DecodedImage::DecodedImage(const Compiled& compiled)
    : image_(compiled.image), blocks_(image_.memory.size() / wqe::kBlockSize) {
  for (std::uint32_t queue = 0; queue < image_.queues.size(); ++queue) read_queue(queue);
  for (const DebugInfo::Request& note : compiled.debug.requests) annotate(note);
  is_edited_.resize(requests_.size());
  for (std::size_t editor = 0; editor < requests_.size(); ++editor) find_edits(editor);
}

std::optional<std::uint64_t> DecodedImage::offset_of(wqe::Remote place) const {
  if (place.key >= image_.keys.size()) return std::nullopt;
  const Image::Key& key = image_.keys[place.key];
  if (key.slot || place.address >= key.size) return std::nullopt;
  return key.offset + place.address;
}

std::optional<DecodedImage::RequestByte> DecodedImage::request_byte_at(std::uint64_t offset) const {
  if (offset / wqe::kBlockSize >= blocks_.size()) return std::nullopt;
  std::optional<RequestByte> position = blocks_[offset / wqe::kBlockSize];
  if (position) position->at += offset % wqe::kBlockSize;
  return position;
}

bool DecodedImage::is_edited(RequestByte position, std::size_t size) const {
  const std::vector<bool>& bytes = is_edited_[position.request];
  for (std::size_t at = position.at; at < std::min(position.at + size, bytes.size()); ++at) {
    if (bytes[at]) return true;
  }
  return false;
}

void DecodedImage::read_queue(std::uint32_t number) {
  const Image::Queue& queue = image_.queues[number];
  const bool receives = queue.kind == Image::QueueKind::kReceive;
  const std::size_t per_entry = receives ? wqe::kReceiveSize / wqe::kBlockSize : 1;
  const std::size_t ring_blocks = queue.size * per_entry;
  for (std::size_t done = 0; done < ring_blocks;) {
    const auto offset_of_block = [&](std::size_t block) {
      return queue.offset +
             (queue.first * per_entry + done + block) % ring_blocks * wqe::kBlockSize;
    };
    const std::uint64_t offset = offset_of_block(0);
    const auto segments = std::to_integer<std::size_t>(image_.memory.at(offset + wqe::kSegmentsAt));
    const std::size_t blocks =
        receives ? per_entry : std::min(wqe::blocks_of(segments), ring_blocks - done);
    if (blocks == 0) return;  // the rest of the ring is unused

    DecodedRequest decoded = {
        .queue = number,
        .entry = static_cast<std::uint32_t>((offset - queue.offset) / wqe::kBlockSize / per_entry),
        .offset = offset,
        .is_receive = receives};
    for (std::size_t block = 0; block < blocks; ++block) {
      const std::uint64_t start = offset_of_block(block);
      blocks_.at(start / wqe::kBlockSize) = RequestByte{requests_.size(), decoded.bytes.size()};
      std::copy_n(&image_.memory[start], wqe::kBlockSize, std::back_inserter(decoded.bytes));
    }
    decoded.request = receives ? wqe::Request{.data = wqe::decode_receive(decoded.bytes)}
                               : try_decode(decoded.bytes);
    requests_.push_back(std::move(decoded));
    done += blocks;
  }
}

void DecodedImage::annotate(const DebugInfo::Request& note) {
  const std::optional<RequestByte> position = request_byte_at(note.offset);
  if (!position) return;
  DecodedRequest& decoded = requests_[position->request];
  decoded.note = &note;
  if (decoded.is_receive || !decoded.is(Opcode::kNop) || note.opcode == Opcode::kNop) return;
  decoded.bytes[wqe::kOpcodeAt] = static_cast<std::byte>(note.opcode);
  decoded.request = try_decode(decoded.bytes);
  decoded.is_guarded = true;
}

void DecodedImage::find_edits(std::size_t editor) {
  for (const wqe::Data& place : written_by(requests_[editor])) {
    for (std::uint64_t byte = 0; byte < place.length; ++byte) {
      const std::optional<std::uint64_t> offset = offset_of({place.key, place.address + byte});
      if (!offset) break;
      const std::optional<RequestByte> position = request_byte_at(*offset);
      if (!position) continue;
      is_edited_[position->request].resize(requests_[position->request].bytes.size());
      is_edited_[position->request][position->at] = true;
      if (byte != 0 && !edits_.empty() && edits_.back().editor == editor &&
          edits_.back().target == position->request && edits_.back().last + 1 == position->at) {
        edits_.back().last = position->at;
      } else {
        edits_.push_back({editor, position->request, position->at, position->at});
      }
    }
  }
}

std::size_t data_start(const DecodedRequest& decoded) {
  if (decoded.is_receive) return 0;
  if (decoded.is(Opcode::kSend)) return wqe::kSendDataAt;
  return decoded.is(Opcode::kRead) || decoded.is(Opcode::kWrite) ? wqe::kDataAt : wqe::kResultAt;
}

std::string field_at(const DecodedRequest& decoded, std::size_t at) {
  if (decoded.is_receive) return data_field(decoded, at);
  if (at < wqe::kSegmentSize) return control_field(at);
  if (!decoded.request || decoded.is(Opcode::kNop)) return "body";
  if (decoded.is(Opcode::kWait) || decoded.is(Opcode::kEnable) ||
      decoded.is(Opcode::kEnableReceive)) {
    if (at < wqe::kTargetIndexAt || at >= 2 * wqe::kSegmentSize) return "unused";
    return at < wqe::kTargetNumberAt ? "index" : "queue";
  }
  if (at >= data_start(decoded)) return data_field(decoded, at - data_start(decoded));
  if (at < wqe::kOperandAt) return at < wqe::kRemoteKeyAt ? "address" : "key";
  return at < wqe::kCompareAt ? "operand" : "compare";
}

}  // namespace farside::chain::show
