// What the locks promise. Each has one holder at a time. An acquisition is at MF, and comes after
// the last release. The locks differ in the stamps of the release, and so in what they protect: CW
// for WeakLock; RF and then NRW towards the home for NodeLock; and GF for StrongLock.

#include "farside/spec/library.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

constexpr Fact kHeld = {"held"};

Rank lock_home(const Event& call) { return static_cast<Rank>(call.option("home")); }

bool try_take(Event& call, Fact held) { return call.compare_swap(MF, held, 0, 1) == 0; }

// NodeLock. It counts as held, for `try_lock` too, until its release has landed on the home.

void acquire(Event& call) {
  call.await([&] { return try_take(call, kHeld); });
}

void try_acquire(Event& call) { call.returns(try_take(call, kHeld) ? 1 : 0); }

void release_towards_home(Event& call) {
  call.stamp(RF(lock_home(call)));
  call.write(NRW(lock_home(call)), kHeld, 0);
}

// WeakLock and StrongLock. A turn lasts from an acquisition to its release, which frees the lock at
// once. But `try_lock` may fail until two notices have landed: that of the turn's start on the
// home, and that of its end on the caller's node. A notice that has landed promises no order.

void begin_turn(Event& call) {
  const Word turn = call.count("turns");
  call.write(CW, {"begun", turn});
  call.write(NRW(lock_home(call)), {"notice of the start", turn});
}

void end_turn(Event& call, Stamp release) {
  const Word turn = call.read(CR, "turns") - 1;
  call.write(release, kHeld, 0);
  for (const Rank rank : call.participants()) {
    call.write(rank == call.rank() ? CW : NRW(rank), {"notice of the end", rank, turn});
  }
}

/// Whether `try_lock` fails for a notice that has not landed. It may look at any one turn, or none.
bool misses_notice(Event& call) {
  if (call.choose(2) == 0) return false;
  for (Word turn = 0; call.read(CR, {"begun", turn}) != 0; ++turn) {
    const Word look = call.choose(3);
    if (look == 0) return call.read(CR, {"notice of the end", call.rank(), turn}) == 0;
    if (look == 1) return call.read(NRR(lock_home(call)), {"notice of the start", turn}) == 0;
  }
  return false;
}

void acquire_turn(Event& call) {
  acquire(call);
  begin_turn(call);
}

void try_acquire_turn(Event& call) {
  if (misses_notice(call) || !try_take(call, kHeld)) return call.returns(0);
  begin_turn(call);
  call.returns(1);
}

void release_weakly(Event& call) { end_turn(call, CW); }

void release_strongly(Event& call) { end_turn(call, GF); }

// AsymmetricLock. It is a NodeLock, for the home's threads too, or releases at GF if it is strong.
// Two threads that try at once may both fail, so `try_lock` is never promised to succeed.

void try_acquire_or_give_up(Event& call) {
  call.returns(call.choose(2) == 0 && try_take(call, kHeld) ? 1 : 0);
}

void release_as_chosen(Event& call) {
  if (call.option("strong") != 0) return call.write(GF, kHeld, 0);
  release_towards_home(call);
}

// LockTable. Each lock is a NodeLock, with GF in place of RF if strong. The argument is its index.

Fact held_in_table(const Event& call) { return {"held", call.argument(0)}; }

void acquire_in_table(Event& call) {
  call.await([&] { return try_take(call, held_in_table(call)); });
}

void try_acquire_in_table(Event& call) {
  call.returns(try_take(call, held_in_table(call)) ? 1 : 0);
}

void release_in_table(Event& call) {
  const Rank home = call.participants()[call.argument(0) % call.participants().size()];
  call.stamp(call.option("strong") != 0 ? GF : RF(home));
  call.write(NRW(home), held_in_table(call), 0);
}

using LockMethod = void (*)(Event&);

Specification lockable(const char* name, LockMethod lock, LockMethod try_lock, LockMethod unlock) {
  return {name, {{"lock", lock}, {"try_lock", try_lock}, {"unlock", unlock}}};
}

}  // namespace

const Specification& weak_lock() {
  static const auto lock = lockable("WeakLock", acquire_turn, try_acquire_turn, release_weakly);
  return lock;
}

const Specification& node_lock() {
  static const auto lock = lockable("NodeLock", acquire, try_acquire, release_towards_home);
  return lock;
}

const Specification& strong_lock() {
  static const auto lock = lockable("StrongLock", acquire_turn, try_acquire_turn, release_strongly);
  return lock;
}

const Specification& asymmetric_lock() {
  static const auto lock =
      lockable("AsymmetricLock", acquire, try_acquire_or_give_up, release_as_chosen);
  return lock;
}

const Specification& lock_table() {
  static const auto table =
      lockable("LockTable", acquire_in_table, try_acquire_in_table, release_in_table);
  return table;
}

}  // namespace farside::spec
