#include "farside/objects/ring_buffer.hpp"

#include <algorithm>
#include <array>

#include "farside/spec/perform.hpp"
#include "spec/shipped/catalogue.hpp"

namespace farside::spec {
namespace {

using RingMove = Move<RingBuffer>;
using Payload = std::vector<std::byte>;

const Ranks kRingWriter = {0};
const Ranks kRingReaders = {1, 2};

Payload payload(Word value, std::size_t size = 8) { return {size, static_cast<std::byte>(value)}; }

Word copied(LocalSpan<std::byte> in_place) {
  Payload message(in_place.size());
  in_place.load(message);
  return word_for(message);
}

RingMove sending(std::size_t size) {
  return {"send " + std::to_string(size) + " bytes",
          [size](RingBuffer& it, Word value) { it.send(payload(value, size)); }, kRingWriter};
}

RingMove trying_to_send(std::size_t size) {
  return {"try_send " + std::to_string(size) + " bytes",
          [size](RingBuffer& it, Word value) -> Word { return it.try_send(payload(value, size)); },
          kRingWriter};
}

void send_two(RingBuffer& ring, Word value) {
  const Payload first = payload(value, 3);
  const Payload second = payload(value, 0);
  ring.send_batch(std::array<RingBuffer::Message, 2>{first, second});
}

/// In a ring of 32 bytes, the third send waits until the readers report taking the first two.
void send_until_full(RingBuffer& ring, Word value) {
  for (const std::size_t size : {8, 8, 32}) ring.send(payload(value++, size));
}

void build_in_place(RingBuffer& ring, Word value) {
  ring.send_in_place(
      8, [&](std::span<std::byte> message) { std::ranges::copy(payload(value), message.begin()); });
}

Word read_in_place(RingBuffer& ring) {
  Word word = 0;
  ring.receive_in_place([&](RingBuffer::Message message) { word = word_for(message); });
  return word;
}

Word receive_new(RingBuffer& ring) { return word_for(ring.receive()); }

Word try_receive_new(RingBuffer& ring) {
  const std::optional<Payload> message = ring.try_receive();
  return message ? word_for(*message) : 0;
}

Word receive_into(RingBuffer& ring) {
  Payload into(ring.capacity());
  into.resize(ring.receive(into));
  return word_for(into);
}

Word try_receive_into(RingBuffer& ring) {
  Payload into(ring.capacity());
  const std::optional<std::size_t> size = ring.try_receive(into);
  return size ? word_for(std::span(into).first(*size)) : 0;
}

Word try_peek_at(RingBuffer& ring) {
  const std::optional<LocalSpan<std::byte>> message = ring.try_peek();
  return message ? copied(*message) : 0;
}

Subject ring_of(std::size_t capacity, const std::vector<RingMove>& moves) {
  return subject<RingBuffer>(moves, RingOptions{.capacity = capacity});
}

}  // namespace

// A message of 8 bytes takes 16 of the capacity.
Cases ring_cases() {
  const RingMove send = sending(8);
  const RingMove try_send = trying_to_send(8);
  const RingMove batch = {"send_batch", send_two, kRingWriter};
  const RingMove send_three = {"send 8, 8 and 32 bytes", send_until_full, kRingWriter};
  const RingMove receive = {"receive", receive_new, kRingReaders};
  const RingMove try_receive = {"try_receive", try_receive_new, kRingReaders};
  const RingMove into = {"receive into a buffer", receive_into, kRingReaders};
  const RingMove try_into = {"try_receive into a buffer", try_receive_into, kRingReaders};
  const RingMove peek = {"peek", [](RingBuffer& it) { return copied(it.peek()); }, kRingReaders};
  const RingMove try_peek = {"try_peek", try_peek_at, kRingReaders};
  const RingMove pop = {"pop", [](RingBuffer& it) { it.pop(); }, kRingReaders};
  const RingMove build = {"send_in_place", build_in_place, kRingWriter};
  const RingMove read = {"receive_in_place", read_in_place, kRingReaders};

  const char* name = "RingBuffer";
  const auto one_reader = [](int calls) { return VerifyOptions{.nodes = 2, .calls = calls}; };
  const auto two_readers = [](int calls) {
    return VerifyOptions{.calls = calls, .alike = kRingReaders};
  };
  const Subject basic = ring_of(32, {send, try_send, receive, try_receive});
  const Subject unreported = ring_of(256, {send, trying_to_send(256), receive});
  const Subject senders = with_mutex_on_first_move(ring_of(32, {send, receive}));
  const Subject receivers = with_mutex_on_first_move(ring_of(32, {receive, send_three}));
  const Subject wrapping = ring_of(32, {send, sending(11), receive});
  const Subject nearly_full = ring_of(256, {send, trying_to_send(216), try_receive});
  const Subject smallest = ring_of(16, {send, try_send, receive, try_receive});
  const Subject batches = ring_of(32, {batch, into, try_into});
  const Subject in_place = ring_of(16, {send, peek, try_peek, pop});
  const Subject built = ring_of(16, {build, try_send, read});
  return {
      {name, "room for one", smallest, two_readers(2)},
      {name, "batches", batches, one_reader(3)},
      {name, "in place", in_place, one_reader(3)},
      {name, "built and read in place", built, one_reader(3)},
      {name, "a read that is not reported", unreported, one_reader(2)},
      {name, "senders take turns", senders, {.nodes = 2, .threads = {0, 0, 1}}},
      {name, "receivers take turns", receivers, {.nodes = 2, .calls = 1, .threads = {0, 1, 1}}},
      {name, "wrapping", wrapping, one_reader(5), false},
      {name, "the last eighth", nearly_full, one_reader(5), false},
      {name, "room for two", basic, two_readers(3), false},
      {name, "room for one", smallest, two_readers(3), false},
      {name, "batches", batches, one_reader(6), false},
      {name, "in place", in_place, one_reader(6), false},
      {name, "built and read in place", built, one_reader(5), false},
      {name, "a read that is not reported", unreported, one_reader(5), false},
      {name, "senders take turns", senders, {.nodes = 2, .calls = 4, .threads = {0, 0, 1}}, false},
  };
}

}  // namespace farside::spec
