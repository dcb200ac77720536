#include "explore/sampler.hpp"

#include <algorithm>
#include <array>

#include "base/budget.hpp"
#include "explore/awaits.hpp"

namespace farside::explore {

using model::Attempt;
using model::Instruction;
using model::kNone;
using model::Op;
using model::Operation;
using model::OperationId;
using model::ThreadId;

namespace {

/// How often one walk may run the program again, before it settles for a dead end.
constexpr int kMostReruns = 64;

std::uint64_t bit_of(model::Location location) { return std::uint64_t{1} << location % 64; }

}  // namespace

Ending Sampler::next() {
  restart();
  for (;; wake_sleepers()) {
    base::Budget::charge(graph_.events().size());
    if (dice_.one_in(nic_odds_) && placer_.place_any()) continue;
    Turn turn = run_some_thread(false);
    if (turn == Turn::kStuck && placer_.place_any()) continue;
    if (turn == Turn::kStuck) turn = run_some_thread(true);
    if (turn == Turn::kMoved) continue;
    while (placer_.place_any()) {
    }
    return turn == Turn::kFailed ? Ending::kFailed : ending();
  }
}

void Sampler::restart() {
  const auto any_of = [&](std::array<std::size_t, 4> odds) { return odds[dice_.below(4)]; };
  player_.start(graph_);
  placer_.restart(any_of({2, 2, 4, 16}));
  nic_odds_ = any_of({2, 8, 64, 1024});
  switch_odds_ = any_of({1, 2, 8, 32});
  running_ = static_cast<ThreadId>(dice_.below(std::max<std::size_t>(graph_.threads().size(), 1)));
  marks_.clear();
  sleepers_.assign(graph_.threads().size(), 0);
  heard_ = 0;
  reruns_ = 0;
}

/// With `for_good`, nothing else can happen: sleepers run too, and their failures stand.
Sampler::Turn Sampler::run_some_thread(bool for_good) {
  const auto count = static_cast<ThreadId>(graph_.threads().size());
  if (count > 0 && dice_.one_in(switch_odds_)) running_ = static_cast<ThreadId>(dice_.below(count));
  for (std::size_t tried = 0; tried < count; ++tried, running_ = (running_ + 1) % count) {
    const Operation* last = graph_.last_operation(running_);
    if (!graph_.threads()[running_].exists || (sleepers_[running_] != 0 && !for_good)) continue;
    if (last != nullptr && (last->op == Op::kEnd || last->op == Op::kBlock)) continue;
    if (last != nullptr && !is_nic(last->op) && !graph_.event(last->first).placed) {
      placer_.place(last->first);
      return Turn::kMoved;
    }
    if (const Turn turn = run(running_, for_good); turn != Turn::kStuck) return turn;
  }
  return Turn::kStuck;
}

/// Declares one instruction. In an await attempt it goes on for as long as no other thread could
/// tell, so that a failure is cheap to take back. A failed attempt is tried again on the latest
/// values; if that fails too, the thread sleeps.
Sampler::Turn Sampler::run(ThreadId thread, bool for_good) {
  auto since = static_cast<OperationId>(graph_.operations().size());
  OperationId latest_since = for_good ? since : kNone;
  sleepers_[thread] = 0;
  for (Turn turn = Turn::kStuck;; turn = Turn::kMoved) {
    player_.catch_up(graph_);
    const Instruction* instruction = player_.next(graph_, thread);
    if (instruction == nullptr) return turn;

    if (instruction->op == Op::kBlock && instruction->argument > 0 && reruns_ < kMostReruns) {
      const OperationId first =
          std::span(graph_.threads()[thread].operations).last(instruction->argument).front();
      const bool was_latest = first >= latest_since;
      if (!was_latest || !for_good) {
        if (was_latest) sleepers_[thread] = locations_read(first) | 1;
        if (!take_back(first) || was_latest) return Turn::kMoved;
        since = latest_since = first;
        continue;
      }
    }

    declare(thread, *instruction);
    const Operation& operation = graph_.operations().back();
    if (operation.op == Op::kFail) return Turn::kFailed;
    if (operation.op == Op::kBlock || operation.attempt == Attempt::kOutside) return Turn::kMoved;
    if (!is_nic(operation.op)) placer_.place(operation.first, latest_since != kNone);
    if (!for_good && has_shown_itself(since)) return Turn::kMoved;
  }
}

void Sampler::declare(ThreadId thread, const Instruction& instruction) {
  marks_.push_back(graph_.mark());
  placer_.add(graph_.operation(graph_.declare(thread, instruction)));
  sleepers_.resize(graph_.threads().size());
}

/// Undoes all from an attempt's first operation on. False if that undoes other threads' work too.
bool Sampler::take_back(OperationId first) {
  const ThreadId thread = graph_.operation(first).thread;
  const bool alone = std::ranges::all_of(graph_.operations().subspan(first),
                                         [&](const Operation& it) { return it.thread == thread; });
  placer_.rewind(marks_[first]);
  marks_.resize(first);
  heard_ = std::min(heard_, graph_.by_stamp().size());
  if (alone) {
    player_.retract(first);
  } else {
    ++reruns_;
    player_.invalidate(first);
    std::ranges::fill(sleepers_, 0);
  }
  return alone;
}

void Sampler::wake_sleepers() {
  for (; heard_ < graph_.by_stamp().size(); ++heard_) {
    const Event& event = graph_.event(graph_.by_stamp()[heard_]);
    if (!is_write(event.kind) || !event.is_shared()) continue;
    for (std::uint64_t& sleeper : sleepers_) {
      if ((sleeper & bit_of(event.location)) != 0) sleeper = 0;
    }
  }
}

/// True if the operations from `since` on have written what others can read, or are sure to.
bool Sampler::has_shown_itself(OperationId since) const {
  return std::ranges::any_of(graph_.events().subspan(graph_.operation(since).first),
                             [](const Event& event) {
                               if (event.kind == model::Kind::kNicRemoteWrite) return true;
                               if (event.kind == model::Kind::kLocalWrite) return true;
                               return is_atomic_write(event.kind) && event.placed && !event.skipped;
                             });
}

std::uint64_t Sampler::locations_read(OperationId since) const {
  std::uint64_t filter = 0;
  for (const Event& event : graph_.events().subspan(graph_.operation(since).first)) {
    if (is_read(event.kind) && event.is_shared()) filter |= bit_of(event.location);
  }
  return filter;
}

Ending Sampler::ending() const {
  for (ThreadId thread = 0; thread < graph_.threads().size(); ++thread) {
    const Operation* last = graph_.last_operation(thread);
    if (!graph_.threads()[thread].exists || (last != nullptr && last->op == Op::kEnd)) continue;
    return is_deadlock(graph_) ? Ending::kDeadlock : Ending::kBlocked;
  }
  return Ending::kComplete;
}

}  // namespace farside::explore
