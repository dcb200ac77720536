#include "spec/library/one_thread.hpp"

namespace farside::spec {
namespace {

/// The node's last caller: 0 for none, else `caller_word`, plus kInCall until it has left.
Fact last_caller(const Event& call) { return {"last caller", call.rank()}; }

constexpr Word kInCall = 1;

/// An index passes to another thread only after a global fence, so the two may count as one.
Word caller_word(const Event& call) { return 2 * static_cast<Word>(call.thread_index() + 1); }

Fact posted(const Event& call, Rank to) { return {"posted", call.rank(), to}; }
Fact landed(const Event& call, Rank to) { return {"landed", call.rank(), to}; }

}  // namespace

void require_alone(Event& call) {
  const Word last = call.read(CR, last_caller(call));
  if (last == 0 || last == caller_word(call)) return;
  call.require((last & kInCall) == 0,
               "another thread of this node is in a call of this object; only one at a time may "
               "make such calls");
  for (const Rank rank : call.participants()) {
    const Word count = call.read(CR, posted(call, rank));
    call.require(call.read(CR, landed(call, rank)) == count,
                 "this thread takes the object over from another, whose writes may still be on "
                 "their way; let that one pass a global fence first");
  }
}

void enter_call(Event& call) {
  require_alone(call);
  call.write(CW, last_caller(call), caller_word(call) | kInCall);
}

void leave_call(Event& call) { call.write(CW, last_caller(call), caller_word(call)); }

void send_fact(Event& call, Rank to, Fact fact, Word value) {
  call.write(NRW(to), fact, value);
  call.write(NRW(to), landed(call, to), call.count(posted(call, to)) + 1);
}

}  // namespace farside::spec
