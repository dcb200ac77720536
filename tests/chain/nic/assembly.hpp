#pragma once

// Queues assembled without the compiler.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>
#include <vector>

#include "chain/nic/nic.hpp"

namespace farside::chain::assembly {

using Bytes = std::vector<std::byte>;
using Seed = std::optional<std::uint64_t>;
using Status = Nic::Status;
using wqe::Opcode;
using wqe::Request;

/// Keys: all private memory, its first 16 bytes, and two grants of kGrantWords each.
inline constexpr std::uint32_t kOwn = 0;
inline constexpr std::uint32_t kNarrow = 1;
inline constexpr std::uint32_t kTable = 2;
inline constexpr std::uint32_t kConstants = 3;
inline constexpr std::size_t kGrantWords = 8;

/// Words of private memory. Nothing reads kSink.
inline constexpr std::uint64_t kA = 0;
inline constexpr std::uint64_t kB = 8;
inline constexpr std::uint64_t kC = 16;
inline constexpr std::uint64_t kSink = 248;

inline Bytes bytes_of(const std::vector<std::uint64_t>& words) {
  const auto bytes = std::as_bytes(std::span(words));
  return {bytes.begin(), bytes.end()};
}

inline wqe::Data own(std::uint64_t address, std::uint32_t length = 8) {
  return {kOwn, address, length};
}

/// The bytes at `address`, last first.
inline std::vector<wqe::Data> backwards(std::uint64_t address, std::uint32_t length) {
  std::vector<wqe::Data> places(length);
  for (std::uint32_t i = 0; i < length; ++i) places[i] = own(address + length - 1 - i, 1);
  return places;
}

inline Request put(wqe::Remote to, std::uint64_t word) {
  return {.opcode = Opcode::kWrite, .remote = to, .inline_bytes = bytes_of({word})};
}
inline Request write(wqe::Remote to, std::vector<wqe::Data> from) {
  return {.opcode = Opcode::kWrite, .remote = to, .data = std::move(from)};
}
inline Request read(wqe::Remote from, std::vector<wqe::Data> to) {
  return {.opcode = Opcode::kRead, .remote = from, .data = std::move(to)};
}
inline Request send(std::vector<wqe::Data> from) {
  return {.opcode = Opcode::kSend, .data = std::move(from)};
}
inline Request add(wqe::Remote word, std::uint64_t addend, wqe::Data old = own(kSink)) {
  return {.opcode = Opcode::kAdd, .remote = word, .data = {old}, .operand = addend};
}
inline Request compare_swap(wqe::Remote word, std::uint64_t expected, std::uint64_t desired,
                            wqe::Data old = own(kSink)) {
  Request request = add(word, desired, old);
  request.opcode = Opcode::kCompareSwap;
  request.compare = expected;
  return request;
}
inline Request wait(std::uint32_t completion_queue, std::uint32_t count) {
  return {.opcode = Opcode::kWait, .index = count, .number = completion_queue};
}
inline Request enable(std::uint32_t queue, std::uint32_t index, Opcode opcode = Opcode::kEnable) {
  return {.opcode = opcode, .index = index, .number = queue};
}
inline Request signalled(Request request) {
  request.is_signalled = true;
  return request;
}

/// An image in which queue n has completion queue n, and room for 16 blocks.
struct Assembly {
  static constexpr std::uint32_t kQueues = 4;
  static constexpr std::uint32_t kRing = 16;

  /// The address of a block of a queue's ring.
  static constexpr std::uint64_t at(std::uint32_t queue, std::uint32_t block) {
    return (std::uint64_t{queue + 1} * kRing + block) * wqe::kBlockSize;
  }

  /// Enabled to the end of the requests. With `enabled`, managed, and enabled for so many blocks.
  void queue(const std::vector<Request>& requests, std::optional<std::uint32_t> enabled = {},
             std::uint32_t size = kRing, std::uint32_t first = 0) {
    const auto number = static_cast<std::uint32_t>(image.queues.size());
    std::uint32_t index = first;
    for (const Request& request : requests) {
      const Bytes bytes = wqe::encode(request);
      for (std::size_t from = 0; from < bytes.size(); from += wqe::kBlockSize) {
        std::memcpy(&image.memory[at(number, index++ % size)], &bytes[from], wqe::kBlockSize);
      }
    }
    image.queues.push_back({Image::QueueKind::kSend, at(number, 0), size, enabled.has_value(),
                            number, first, enabled ? first + *enabled : index});
  }

  /// A managed ring of one RECV, enabled once.
  void receive_queue(const std::vector<wqe::Data>& places) {
    const auto number = static_cast<std::uint32_t>(image.queues.size());
    std::ranges::copy(wqe::encode_receive(places), &image.memory[at(number, 0)]);
    image.queues.push_back({Image::QueueKind::kReceive, at(number, 0), 1, true, number, 0, 1});
    for (const wqe::Data& place : places) image.call_size += place.length;
  }

  void set(std::uint64_t address, std::uint64_t word) {
    std::memcpy(&image.memory[address], &word, sizeof word);
  }

  Nic load(Seed seed = {}, std::uint64_t step_budget = 10'000'000) {
    return {image, grants(), {.step_budget = step_budget, .seed = seed}};
  }

  std::array<std::span<std::byte>, 2> grants() {
    return {std::as_writable_bytes(std::span(table)), std::as_writable_bytes(std::span(constants))};
  }

  Image image{.memory = Bytes(at(kQueues, 0)),
              .slots = {{"table", true}, {"constants", false}},
              .keys = {{.size = at(kQueues, 0), .is_writable = true},
                       {.size = 16, .is_writable = true},
                       {.slot = 0, .is_writable = true},
                       {.slot = 1}},
              .completion_queues = std::vector<std::uint32_t>(kQueues),
              .max_reply_size = 64};
  std::vector<std::uint64_t> table = std::vector<std::uint64_t>(kGrantWords);
  std::vector<std::uint64_t> constants = {1, 2, 3, 4, 5, 6, 7, 8};
};

inline std::uint64_t word(Nic& nic, std::uint64_t address) {
  std::uint64_t value = 0;
  std::memcpy(&value, &nic.memory()[address], sizeof value);
  return value;
}

/// Runs until it is idle, and returns what it sent.
inline std::vector<Bytes> finish(Nic& nic) {
  std::vector<Bytes> messages;
  Status status = nic.run();
  for (; status == Status::kSent; status = nic.run()) {
    messages.emplace_back(nic.sent().begin(), nic.sent().end());
  }
  EXPECT_EQ(status, Status::kIdle) << nic.fault().cause;
  return messages;
}

/// The sequential schedule, and this many adversarial ones.
inline std::vector<Seed> schedules(std::uint64_t adversarial = 20) {
  std::vector<Seed> all(1 + adversarial);
  for (std::uint64_t seed = 1; seed < all.size(); ++seed) all[seed] = seed;
  return all;
}

}  // namespace farside::chain::assembly
