// The last pass: it lays out each ring, numbers its WAITs and ENABLEs, and writes the bytes.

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
struct Placed {
  Instruction instruction;
  Ordering ordering = Ordering::kWorkQueue;
  std::uint32_t block = 0;
};

/// A lap laid out, with indices that count from its start.
struct Ring {
  std::vector<Placed> requests;
  std::uint32_t blocks = 0;
  std::uint32_t completions = 0;
  std::uint32_t front = 0;  ///< The blocks up to the first doorbell, which a jump enables.

  void post(Instruction instruction, Ordering ordering = Ordering::kWorkQueue) {
    wqe::Request& request = instruction.request;
    if (request.opcode == Opcode::kWait) {
      requests.back().instruction.request.is_signalled = true;
      request.index = ++completions;
    }
    if (request.opcode == Opcode::kEnableReceive) {
      request.index = 1;
      ++completions;  // The RECV completes here too, so the next WAIT also waits for the call.
    }
    const std::size_t size = wqe::blocks_of(wqe::segments_of(request));
    requests.push_back({std::move(instruction), ordering, blocks});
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
    for (Instruction& instruction : phase.barrier) ring.post(std::move(instruction));
    if (phase.ordering == Ordering::kDoorbell) doorbells.push_back(ring.requests.size() - 1);
    for (Instruction& instruction : phase.instructions)
      ring.post(std::move(instruction), std::exchange(phase.ordering, {}));
  }
  for (const std::uint32_t size = std::bit_ceil(ring.blocks); ring.blocks < size;) {
    ring.requests.push_back({.instruction = {{}, "fill the ring"}, .block = ring.blocks});
    ring.blocks = std::min<std::uint32_t>(size, ring.blocks + wqe::kMaxBlocks);
  }
  // Each doorbell enables the queue up to the end of the next.
  ring.front = ring.blocks;
  std::ranges::reverse(doorbells);
  for (const std::size_t at : doorbells) {
    Placed& doorbell = ring.requests[at];
    doorbell.instruction.request.index = std::exchange(ring.front, doorbell.block + 1);
  }
  return ring;
}

/// Gives edits the addresses of the requests that they edit.
void relocate(Ring& ring, Address start) {
  std::map<Address, Address> places;
  for (const Placed& one : ring.requests) {
    places[one.instruction.self] = start + Address{one.block} * wqe::kBlockSize;
  }
  const auto resolve = [&](std::uint32_t key, Address& address) {
    if (key != kOwnKey || address < kUnplaced) return;
    const Address within = address % kMaxRequestSize;
    address = places.at(address - within) + within;
  };
  for (Placed& one : ring.requests) {
    wqe::Request& request = one.instruction.request;
    resolve(request.remote.key, request.remote.address);
    for (wqe::Data& data : request.data) resolve(data.key, data.address);
  }
}

void set_counter(Image& image, Address counter, std::uint32_t index) {
  std::memcpy(&image.memory[counter], &index, sizeof index);
}

std::uint32_t first_index(std::uint32_t stride, const TestOptions& testing) {
  return 0 - stride * testing.laps_before_wrap;
}

/// Sets each index to its value in the first lap, and the addend of each add that advances one.
void number(Ring& ring, const TestOptions& testing, Image& image) {
  for (Placed& one : ring.requests) {
    Instruction& instruction = one.instruction;
    wqe::Request& request = instruction.request;
    if (instruction.stride != Stride::kNone) request.operand = ring.length_of(instruction.stride);
    if (!instruction.counter) continue;
    if (request.opcode == Opcode::kEnable) {
      if (request.index == 0) request.index = ring.blocks + ring.front;  // a jump to its own start
      request.index += first_index(ring.blocks, testing);
    } else {
      request.index += first_index(request.opcode == Opcode::kWait ? ring.completions : 1, testing);
    }
    set_counter(image, *instruction.counter, request.index);
  }
}

std::vector<std::byte> bytes_of(const Placed& one, std::uint32_t ring_blocks) {
  std::vector<std::byte> bytes = wqe::encode(one.instruction.request);
  if (one.instruction.is_off) bytes[wqe::kOpcodeAt] = std::byte{0};
  if (one.instruction.request.opcode == Opcode::kNop) {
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

void encode(Lap lap, Address jump_counter, const TestOptions& testing, Compiled& out) {
  Image& image = out.image;
  Ring ring = lay_out(std::move(lap));
  const Address start = append_ring(image, ring.blocks * wqe::kBlockSize);
  relocate(ring, start);
  number(ring, testing, image);
  for (const Placed& one : ring.requests) {
    const Instruction& instruction = one.instruction;
    const Address at = start + Address{one.block} * wqe::kBlockSize;
    std::ranges::copy(bytes_of(one, ring.blocks), &image.memory[at]);
    out.debug.requests.push_back({at, std::string(instruction.label), instruction.where,
                                  one.ordering, instruction.request.opcode});
  }

  const auto id = static_cast<std::uint32_t>(image.queues.size());
  const std::uint32_t first = first_index(ring.blocks, testing);
  set_counter(image, jump_counter, first + ring.front);
  image.queues.push_back({.offset = start,
                          .size = ring.blocks,
                          .is_managed = true,
                          .completion_queue = id,
                          .first = first,
                          .enabled = id == kEntry ? first + ring.front : first});
  image.completion_queues.push_back(first_index(ring.completions, testing));
  out.debug.queues.push_back(id == kEntry ? "entry" : fmt::format("block {}", id));
}

void encode_receive_queue(Span arguments, const TestOptions& testing, Compiled& out) {
  Image& image = out.image;
  const Address start = append_ring(image, wqe::kReceiveSize);
  const wqe::Data place{kOwnKey, arguments.address, static_cast<std::uint32_t>(arguments.size)};
  std::ranges::copy(wqe::encode_receive({&place, 1}), &image.memory[start]);
  image.queues.push_back({.kind = Image::QueueKind::kReceive,
                          .offset = start,
                          .is_managed = true,
                          .completion_queue = kEntry,
                          .first = first_index(1, testing),
                          .enabled = first_index(1, testing)});
  image.keys[kOwnKey].size = image.memory.size();
  out.debug.requests.push_back({start, "arguments"});
  out.debug.queues.emplace_back("calls");
}

}  // namespace farside::chain::compiler
