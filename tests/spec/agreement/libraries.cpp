#include "spec/agreement/libraries.hpp"

#include <algorithm>

#include "farside/objects/asymmetric_lock.hpp"
#include "farside/objects/atomic.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/group.hpp"
#include "farside/objects/locks.hpp"
#include "farside/objects/owned_var.hpp"
#include "farside/objects/ring_buffer.hpp"
#include "farside/objects/sc_region.hpp"
#include "farside/objects/shared_var.hpp"
#include "farside/objects/versioned.hpp"

namespace farside::testing {
namespace {

template <class Lock>
Library lock_library(std::string name) {
  return {std::move(name), Use::kInTurn,
          spec::subject<Lock>(
              {{"lock", [](Lock& it) { it.lock(); }}, {"unlock", [](Lock& it) { it.unlock(); }}})};
}

template <class Var>
Library variable_library(std::string name, const Ranks& writers) {
  const auto publish = [](Var& it, Word value) {
    it.store(value);
    it.broadcast();
  };
  return {std::move(name), Use::kFreely,
          spec::subject<Var>({{"load", [](Var& it) { return it.load(); }},
                              {"store and broadcast", publish, writers}})};
}

Library barrier_library() {
  return {"Barrier", Use::kTogether,
          spec::subject<Barrier>({{"arrive_and_wait", [](Barrier& it) { it.arrive_and_wait(); }}})};
}

Library atomic_library() {
  return {"Atomic", Use::kFreely,
          spec::subject<Atomic>(
              {{"load", [](Atomic& it) { return it.load(); }},
               {"store", [](Atomic& it, Word value) { it.store(value); }},
               {"fetch_add", [](Atomic& it, Word value) { return it.fetch_add(value); }}})};
}

Library sc_library() {
  using Memory = ScRegion<Word>;
  return {
      "ScRegion", Use::kFreely,
      spec::subject<Memory>({{"read 0", [](Memory& it) { return it.read({0}); }},
                             {"read 1", [](Memory& it) { return it.read({1}); }},
                             {"write 0", [](Memory& it, Word value) { it.write({0}, value); }},
                             {"write 1", [](Memory& it, Word value) { it.write({1}, value); }}})};
}

Library versioned_library() {
  using Record = Versioned<Word>;
  return {
      "Versioned", Use::kFreely,
      spec::subject<Record>({{"read", [](Record& it) { return it.read().value; }},
                             {"write", [](Record& it, Word value) { return it.write(value); }}})};
}

Library group_library() {
  const auto broadcast = [](Group& it, Word value) { return it.broadcast(value, 1); };
  return {
      "Group", Use::kTogether,
      spec::subject<Group>({{"broadcast", broadcast}}, GroupOptions{.piece_bytes = sizeof(Word)})};
}

Library ring_library() {
  const auto send = [](RingBuffer& it, Word value) -> Word {
    return it.try_send(std::as_bytes(std::span(&value, 1))) ? 1 : 0;
  };
  const auto receive = [](RingBuffer& it) {
    Word value = 0;
    return it.try_receive(std::as_writable_bytes(std::span(&value, 1))) ? value : 0;
  };
  return {"RingBuffer", Use::kFreely,
          spec::subject<RingBuffer>({{"try_send", send, {0}}, {"try_receive", receive, {1, 2}}},
                                    RingOptions{.capacity = sizeof(Word)})};
}

}  // namespace

std::vector<std::size_t> Library::moves_of(Rank rank) const {
  std::vector<std::size_t> allowed;
  for (std::size_t move = 0; move < subject.moves.size(); ++move) {
    const Ranks& callers = subject.moves[move].callers;
    if (callers.empty() || std::ranges::count(callers, rank) != 0) allowed.push_back(move);
  }
  return allowed;
}

const std::vector<Library>& libraries() {
  static const std::vector<Library> all = {
      lock_library<WeakLock>("WeakLock"),
      lock_library<NodeLock>("NodeLock"),
      lock_library<StrongLock>("StrongLock"),
      lock_library<AsymmetricLock>("AsymmetricLock"),
      barrier_library(),
      variable_library<SharedVar<Word>>("SharedVar", {}),
      variable_library<OwnedVar<Word>>("OwnedVar", {0}),
      atomic_library(),
      sc_library(),
      versioned_library(),
      group_library(),
      ring_library(),
  };
  return all;
}

}  // namespace farside::testing
