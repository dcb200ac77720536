#include "litmus/hardware/lockstep.hpp"

#include <tuple>

namespace farside::litmus {
namespace {

/// A few microseconds. `await` may yield at once, and a thread that has yielded starts late.
constexpr int kLooksBeforeAwait = 1000;

}  // namespace

Lockstep::Lockstep(Node& node, const model::Script& script)
    : node_(node), steps_(node, "steps", script.threads.size()) {
  for (const auto& thread : script.threads) ranks_.insert(thread.node);
}

void Lockstep::meet(model::ThreadId thread, Word step) const {
  node_.global_fence();  // or the announcement overtakes gets, and puts to other nodes
  announce(thread, step);
  node_.await([&] { return all_reached(step); });
}

void Lockstep::align(model::ThreadId thread, Word step, Deadline deadline) const {
  announce(thread, step);
  for (int look = 0; look < kLooksBeforeAwait; ++look) {
    if (all_reached(step)) return;
  }
  std::ignore = node_.await_until(deadline, [&] { return all_reached(step); });
}

void Lockstep::announce(model::ThreadId thread, Word step) const {
  for (const Rank rank : ranks_) node_.put(steps_.on(rank, thread), step);
}

bool Lockstep::all_reached(Word step) const {
  for (std::size_t thread = 0; thread < steps_.size(); ++thread) {
    if (steps_.local(thread).load() < step) return false;
  }
  return true;
}

}  // namespace farside::litmus
