// What RingBuffer promises. Each reader gets every message once and in order. A send comes before
// its receives, and a receive that finds nothing comes before the sends that it misses. A send that
// needs a message's room comes after that message's receives.

#include <algorithm>

#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

Rank ring_writer(const Event& call) { return static_cast<Rank>(call.option("writer")); }

// The writer. The argument is the message.

/// The room that all messages so far take, with this one.
Word room_with_message(Event& call) {
  const Word padded = (bytes_for(call.argument(0)).size() + 7) / 8 * 8;
  return call.read(CR, {"room before", call.read(CR, "sent")}) + 8 + padded;
}

/// How many messages must be gone for this one to fit in `room`. It always fits alone.
Word messages_to_free(Event& call, Word room) {
  const Word sent = call.read(CR, "sent");
  const Word end = room_with_message(call);
  Word gone = 0;
  while (gone < sent && end - call.read(CR, {"room before", gone}) > room) ++gone;
  return gone;
}

bool all_readers_have(Event& call, const char* done, Word messages) {
  return messages == 0 || std::ranges::all_of(call.participants(), [&](Rank rank) {
           return rank == call.rank() || call.read(CR, {done, rank, messages - 1}) != 0;
         });
}

/// A send must find room if 7/8 of the capacity suffice, going by the readers' reports that have
/// landed. It may find room as soon as the whole capacity suffices.
bool finds_room(Event& call) {
  const Word capacity = call.option("capacity");
  const Word enough = messages_to_free(call, capacity - capacity / 8);
  if (enough == 0 || call.choose(2) == 0) return all_readers_have(call, "reported", enough);
  return all_readers_have(call, "taken", messages_to_free(call, capacity));
}

void append_message(Event& call) {
  const Word end = room_with_message(call);
  const Word number = call.count("sent");
  call.write(CW, {"room before", number + 1}, end);
  for (const Rank rank : call.participants()) {
    if (rank != call.rank()) call.write(NRW(rank), {"message", rank, number}, call.argument(0));
  }
}

void send_message(Event& call) {
  call.await([&] { return finds_room(call); });
  append_message(call);
}

/// The message is built between two steps, which the second argument numbers. The first step is
/// given other bytes of the same size.
void send_in_place(Event& call) {
  if (call.argument(1) == 1) return append_message(call);
  call.await([&] { return finds_room(call); });
}

void try_send_message(Event& call) {
  if (!finds_room(call)) return call.returns(0);
  append_message(call);
  call.returns(1);
}

// A reader. The argument of a receive is the most bytes that it takes; a longer message stays.

Fact next_message(Event& call) {
  return {"message", call.rank(), call.read(CR, {"received", call.rank()})};
}

void peek_message(Event& call) { call.returns(call.await(CR, next_message(call))); }

void try_peek_message(Event& call) {
  if (const Word message = call.read(WT, next_message(call))) call.returns(message);
}

void take_message(Event& call) {
  if (!call.result() || bytes_for(*call.result()).size() > call.argument(0)) return;
  const Word number = call.count({"received", call.rank()});
  call.write(CW, {"taken", call.rank(), number});
  call.write(NRW(ring_writer(call)), {"reported", call.rank(), number});
}

void receive_message(Event& call) {
  peek_message(call);
  take_message(call);
}

/// The message is read between two steps, which the second argument numbers.
void receive_in_place(Event& call) {
  call.argument(1) == 0 ? peek_message(call) : receive_message(call);
}

void try_receive_message(Event& call) {
  try_peek_message(call);
  take_message(call);
}

}  // namespace

const Specification& ring_buffer() {
  static const Specification ring = {"RingBuffer",
                                     {{"send", send_message},
                                      {"try_send", try_send_message},
                                      {"send_batch", send_message},  // called per message
                                      {"send_in_place", send_in_place},
                                      {"receive", receive_message},
                                      {"receive_in_place", receive_in_place},
                                      {"try_receive", try_receive_message},
                                      {"peek", peek_message},
                                      {"try_peek", try_peek_message},
                                      {"pop", try_receive_message}}};
  return ring;
}

}  // namespace farside::spec
