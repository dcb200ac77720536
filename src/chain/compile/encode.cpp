#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <utility>

#include "chain/compile/passes.hpp"

namespace farside::chain::compiler {
namespace {

using wqe::Opcode;

/// A request at its place in the ring.
struct Posted {
  Work work;
  Ordering ordering = Ordering::kWorkQueue;
  std::uint32_t block = 0;
};

/// A lap laid out, with indices that count from its start.
struct Ring {
  std::vector<Posted> requests;
  std::uint32_t blocks = 0;
  std::uint32_t completions = 0;
  std::uint32_t front = 0;  ///< The blocks up to the first doorbell, which a jump enables.

  void post(Work work, Ordering ordering = Ordering::kWorkQueue) {
    wqe::Request& request = work.request;
    if (request.opcode == Opcode::kWait) {
      requests.back().work.request.is_signalled = true;
      request.index = ++completions;
    }
    if (request.opcode == Opcode::kEnableReceive) {
      request.index = 1;
      ++completions;  // The RECV completes here too, so the next WAIT also waits for the call.
    }
    const std::size_t size = wqe::blocks_of(wqe::segments_of(request));
    requests.push_back({std::move(work), ordering, blocks});
    blocks += static_cast<std::uint32_t>(size);
  }

  [[nodiscard]] std::uint32_t length_of(Stride stride) const {
    if (stride == Stride::kOne) return 1;
    return stride == Stride::kRing ? blocks : completions;
  }
};

Ring lay_out(Lap lap) {
  Ring ring;
  std::vector<std::size_t> doorbells;
  for (Phase& phase : lap) {
    for (Work& work : phase.barrier) ring.post(std::move(work));
    if (phase.ordering == Ordering::kDoorbell) doorbells.push_back(ring.requests.size() - 1);
    for (Work& work : phase.work) ring.post(std::move(work), std::exchange(phase.ordering, {}));
  }
  for (const std::uint32_t size = std::bit_ceil(ring.blocks); ring.blocks < size;) {
    ring.requests.push_back({.work = {{}, "fill the ring"}, .block = ring.blocks});
    ring.blocks = std::min<std::uint32_t>(size, ring.blocks + wqe::kMaxBlocks);
  }
  // Each doorbell enables the queue up to the end of the next.
  ring.front = ring.blocks;
  std::ranges::reverse(doorbells);
  for (const std::size_t at : doorbells) {
    Posted& doorbell = ring.requests[at];
    doorbell.work.request.index = std::exchange(ring.front, doorbell.block + 1);
  }
  return ring;
}

/// Gives edits the addresses of the requests that they edit.
void relocate(Ring& ring, Address start) {
  std::map<Address, Address> places;
  for (const Posted& one : ring.requests) {
    places[one.work.self] = start + Address{one.block} * wqe::kBlockSize;
  }
  const auto resolve = [&](std::uint32_t key, Address& address) {
    if (key != kOwnKey || address < kUnplaced) return;
    const Address within = address % kMaxRequestSize;
    address = places.at(address - within) + within;
  };
  for (Posted& one : ring.requests) {
    wqe::Request& request = one.work.request;
    resolve(request.remote.key, request.remote.address);
    for (wqe::Data& data : request.data) resolve(data.key, data.address);
  }
}

void set_counter(Image& image, Address counter, std::uint32_t index) {
  std::memcpy(&image.memory[counter], &index, sizeof index);
}

std::uint32_t first_index(std::uint32_t stride, const Tweaks& tweaks) {
  return 0 - stride * tweaks.laps_before_wrap;
}

/// Gives indices the values of the first lap, and the adds that advance them their addends.
void number(Ring& ring, const Tweaks& tweaks, Image& image) {
  for (Posted& one : ring.requests) {
    Work& work = one.work;
    wqe::Request& request = work.request;
    if (work.stride != Stride::kNone) request.operand = ring.length_of(work.stride);
    if (!work.counter) continue;
    if (request.opcode == Opcode::kEnable) {
      if (request.index == 0) request.index = ring.blocks + ring.front;  // a jump to its own start
      request.index += first_index(ring.blocks, tweaks);
    } else {
      request.index += first_index(request.opcode == Opcode::kWait ? ring.completions : 1, tweaks);
    }
    set_counter(image, *work.counter, request.index);
  }
}

std::vector<std::byte> bytes_of(const Posted& one, std::uint32_t ring_blocks) {
  std::vector<std::byte> bytes = wqe::encode(one.work.request);
  if (one.work.is_off) bytes[wqe::kOpcodeAt] = std::byte{0};
  if (one.work.request.opcode == Opcode::kNop) {
    const std::size_t rest = (ring_blocks - one.block) * wqe::kBlockSize / wqe::kSegmentSize;
    bytes[wqe::kSegmentsAt] = static_cast<std::byte>(std::min(rest, wqe::kMaxSegments));
  }
  return bytes;
}

Address append_ring(Image& image, std::size_t size) {
  const Address start = (image.memory.size() + wqe::kBlockSize - 1) & ~(wqe::kBlockSize - 1);
  image.memory.resize(start + size);
  return start;
}

}  // namespace

void encode(Lap lap, Address entrance, const Tweaks& tweaks, Compiled& out) {
  Image& image = out.image;
  Ring ring = lay_out(std::move(lap));
  const Address start = append_ring(image, ring.blocks * wqe::kBlockSize);
  relocate(ring, start);
  number(ring, tweaks, image);
  for (const Posted& one : ring.requests) {
    const Work& work = one.work;
    const Address at = start + Address{one.block} * wqe::kBlockSize;
    std::ranges::copy(bytes_of(one, ring.blocks), &image.memory[at]);
    out.notes.requests.push_back(
        {at, std::string(work.label), work.where, one.ordering, work.request.opcode});
  }

  const auto id = static_cast<std::uint32_t>(image.queues.size());
  const std::uint32_t first = first_index(ring.blocks, tweaks);
  set_counter(image, entrance, first + ring.front);
  image.queues.push_back({.offset = start,
                          .size = ring.blocks,
                          .is_managed = true,
                          .completion_queue = id,
                          .first = first,
                          .enabled = id == kEntry ? first + ring.front : first});
  image.completion_queues.push_back(first_index(ring.completions, tweaks));
  out.notes.queues.push_back(id == kEntry ? "entry" : fmt::format("block {}", id));
}

void encode_receive_queue(Span arguments, const Tweaks& tweaks, Compiled& out) {
  Image& image = out.image;
  const Address start = append_ring(image, wqe::kReceiveSize);
  const wqe::Data place{kOwnKey, arguments.address, static_cast<std::uint32_t>(arguments.size)};
  std::ranges::copy(wqe::encode_receive({&place, 1}), &image.memory[start]);
  image.queues.push_back({.kind = Image::QueueKind::kReceive,
                          .offset = start,
                          .is_managed = true,
                          .completion_queue = kEntry,
                          .first = first_index(1, tweaks),
                          .enabled = first_index(1, tweaks)});
  image.keys[kOwnKey].size = image.memory.size();
  out.notes.requests.push_back({start, "arguments"});
  out.notes.queues.emplace_back("calls");
}

}  // namespace farside::chain::compiler
