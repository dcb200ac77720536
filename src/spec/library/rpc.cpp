// What Rpc promises. A server takes each thread's requests once and in order, after all that the
// thread stored or put to that server before. An answer comes after all that the serving thread
// stored or put to the caller before. Once a connection's messages have filled half its buffer, a
// post may wait for the server, and the server may wait for the caller before it takes the next.
// The limit on what a server holds for all its callers together is left out.

#include <array>

#include "farside/limits.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

/// Names a server's connection in facts. It is never 0.
Word connection_key(Word server, Word index) {
  return 1 + index * limits::kMaxCheckedNodes + server;
}

/// Counts a message in one direction. True if it may find no room.
bool may_overflow(Event& call, Fact room, Word message) {
  const Word taken = call.read(CR, room) + (bytes_for(message).size() + 70) / 64 * 64;
  call.write(CW, room, taken);
  return taken > call.option("buffer_bytes") / 2 && call.choose(2) == 0;
}

// A caller. Its first argument is the server.

Rank server_of(const Event& call) { return static_cast<Rank>(call.argument(0)); }

Word own_connection(Event& call) {
  const Rank server = server_of(call);
  const Word thread = connection_key(static_cast<Word>(call.rank()), call.thread_index());
  if (const Word known = call.read(CR, {"connection", thread, server})) return known;
  const Word key = connection_key(server, call.add(NAR(server), {"connections", server}, 1));
  call.write(NRW(server), {"caller", key}, call.rank());
  call.write(CW, {"connection", thread, server}, key);
  return key;
}

/// The count of answers that the server has waited with, if the caller has yet to make room.
Word unmet_waits(Event& call, Word key) {
  const Word waits = call.read(WT, {"waits", key});
  return waits == call.read(CR, {"met", key}) ? 0 : waits;
}

void make_room(Event& call, Word key, Word waits) {
  call.write(CW, {"met", key}, waits);
  call.write(NRW(server_of(call)), {"has room", key}, waits);
}

bool is_closed(Event& call) { return call.read(CR, {"closed", server_of(call)}) != 0; }

/// Sends the request that a post with a deadline has left behind, if any.
void send_unsent(Event& call, Word key) {
  const Word request = call.read(CR, {"unsent", key});
  if (request == 0) return;
  call.write(CW, {"unsent", key}, 0);
  call.write(NRW(server_of(call)), {"request", key, call.read(CR, {"posted", key}) - 1}, request);
}

/// Waits for `rule`, and makes room for answers meanwhile.
template <class Rule>
void await_making_room(Event& call, Word key, Rule rule) {
  send_unsent(call, key);
  for (;;) {
    Word waits = 0;
    call.await([&] { return (waits = unmet_waits(call, key)) != 0 || rule(); });
    if (waits == 0) return;
    make_room(call, key, waits);
  }
}

/// The second argument is the request. The result is the call's number.
void post_request(Event& call, bool may_give_up) {
  const Word key = own_connection(call);
  const Word number = call.read(CR, {"posted", key});
  const auto is_in_limit = [&] {
    const Word most = call.option("max_calls");
    return number < most || number - call.read(WT, {"answers", key}) < most || is_closed(call);
  };
  const bool is_full = may_overflow(call, {"request room", key}, call.argument(1));
  if (may_give_up && ((is_full && call.choose(2) == 0) || !is_in_limit())) return;
  await_making_room(call, key, is_in_limit);
  call.write(CW, {"posted", key}, number + 1);
  call.returns(number);
  if (may_give_up && is_full) return call.write(CW, {"unsent", key}, call.argument(1));
  call.write(NRW(server_of(call)), {"request", key, number}, call.argument(1));
  if (is_full) {
    await_making_room(call, key, [&] {
      return call.read(WT, {"taken", key}) > number || is_closed(call);
    });
  }
}

/// The second argument is the call's number. The result is the answer, or 0 if none will come.
bool finds_answer(Event& call, Word key) {
  const Word answer = call.read(WT, {"answer", key, call.argument(1)});
  const bool has_ended =
      answer != 0 || (is_closed(call) && call.read(CR, {"answered", key, call.argument(1)}) == 0);
  if (has_ended) call.returns(answer);
  return has_ended;
}

void await_answer(Event& call) {
  const Word key = own_connection(call);
  await_making_room(call, key, [&] { return finds_answer(call, key); });
}

void test_answer(Event& call) {
  const Word key = own_connection(call);
  send_unsent(call, key);
  if (const Word waits = unmet_waits(call, key)) return make_room(call, key, waits);
  finds_answer(call, key);
}

// A server. Its first argument is the index of a connection.

Word opened_connections(Event& call) { return call.read(WT, {"connections", call.rank()}); }

bool waits_for_room(Event& call, Word key) {
  const Word waits = call.read(CR, {"waited", key});
  return waits != 0 && call.read(CR, {"discards", call.rank()}) == 0 &&
         call.read(WT, {"has room", key}) != waits;
}

Word next_request(Event& call, Word key) {
  if (waits_for_room(call, key)) return 0;
  return call.read(WT, {"request", key, call.read(CR, {"taken", key})});
}

void find_request(Event& call) {
  for (Word index = 0, opened = opened_connections(call); index < opened; ++index) {
    if (next_request(call, connection_key(call.rank(), index)) != 0) return call.returns(1);
  }
}

/// The result stands for the caller, the call's number and the request.
void take_request(Event& call) {
  const Word key = connection_key(call.rank(), call.argument(0));
  if (const Word request = next_request(call, key)) {
    const Word caller = call.read(CR, {"caller", key});
    call.returns(encode(std::array{caller, call.count({"taken", key}), request}));
  }
}

/// The other arguments are the call's number and its answer.
void send_answer(Event& call) {
  if (call.read(CR, {"discards", call.rank()}) != 0) return;
  const Word key = connection_key(call.rank(), call.argument(0));
  const Stamp to_caller = NRW(static_cast<Rank>(call.read(CR, {"caller", key})));
  if (may_overflow(call, {"answer room", key}, call.argument(2))) {
    call.write(to_caller, {"waits", key}, call.count({"waited", key}) + 1);
  }
  call.write(CW, {"answered", key, call.argument(1)});
  call.write(to_caller, {"answer", key, call.argument(1)}, call.argument(2));
  call.write(to_caller, {"answers", key}, call.count({"sent", key}) + 1);
}

void await_room_for_answers(Event& call) {
  for (Word index = 0, opened = opened_connections(call); index < opened; ++index) {
    const Word key = connection_key(call.rank(), index);
    call.await([&] {
      return !waits_for_room(call, key) || call.read(WT, {"left", call.read(CR, {"caller", key})});
    });
  }
}

}  // namespace

const Specification& rpc() {
  static const Specification calls = {
      "Rpc",
      {{"post", [](Event& call) { post_request(call, false); }},
       {"post_until", [](Event& call) { post_request(call, true); }},
       {"get", await_answer},
       {"test", test_answer},
       {"wait_until", test_answer},
       {"leave",
        [](Event& call) {
          call.write(CW, {"left", call.rank()});
        }},
       {"find", find_request},
       {"accept", [](Event& call) { call.returns(opened_connections(call)); }},
       {"take", take_request},
       {"answer", send_answer},
       {"finish", await_room_for_answers},
       {"discard",
        [](Event& call) {
          call.write(CW, {"discards", call.rank()});
        }},
       {"close", [](Event& call) {
          call.write(CW, {"closed", call.rank()});
        }}}};
  return calls;
}

}  // namespace farside::spec
