#include "model/machines/steps.hpp"

#include <algorithm>

namespace farside::model::machines {
namespace {

using Is = Statement::Kind;
using Kind = Entry::Kind;

/// The tag of the get inside a gfence or a remote await.
constexpr std::uint32_t kOwnTag = kNone - 1;

/// Offers the step of a thread's next statement. Joining the store buffer is private, because every
/// condition on a queue is about older entries. So is a fence, poll or wait that can finish,
/// because only this thread could make its condition false again.
class NextStatement {
 public:
  NextStatement(Steps& steps, std::span<const Statement> statements)
      : steps_(steps),
        thread_(steps.thread()),
        cpu_(steps.state().cpus[thread_]),
        statements_(statements),
        statement_(statements[cpu_.statement]),
        buffer_{thread_} {}

  bool offer() {
    switch (statement_.kind) {
      case Is::kSet:
        return finish(Scope::kPrivate, [&](State& next) { target(next) = value(); });
      case Is::kLoad:
        return finish(Scope::kShared, [&](State& next) { target(next) = load(statement_.local); });
      case Is::kStore:
        return store(Scope::kPrivate, value());
      case Is::kCopy:
        return store(Scope::kShared, load(statement_.source));
      case Is::kCompareSwap:
      case Is::kExchange:
        return is_drained() && finish(Scope::kShared, [&](State& next) { update(next); });
      case Is::kMemoryFence:
        return is_drained() && pass();
      case Is::kPut:
      case Is::kPutValue:
        return post(Kind::kUnreadPut, statement_.local, statement_.remote);
      case Is::kGet:
        return post(Kind::kGet, statement_.remote, statement_.local);
      case Is::kRemoteAdd:
        return post(Kind::kAdd, statement_.remote, statement_.local);
      case Is::kRemoteCompareSwap:
        return post(Kind::kCompareSwap, statement_.remote, statement_.local);
      case Is::kRemoteFence:
        return post(Kind::kRemoteFence, kNone, kNone);
      case Is::kPoll:
        return poll();
      case Is::kWait:
        return is_done(statement_.tag) && pass();
      case Is::kGlobalFence:
      case Is::kAwaitRemote:
        return cpu_.has_posted ? finish_own_get() : post_own_get();
      case Is::kAwaitLocal:
        return accepts(load(statement_.local)) && finish(Scope::kShared, [](State&) {});
      case Is::kAssume:
        return value() != 0 && pass();
      case Is::kIf:
        return value() != 0 ? pass() : skip();
      case Is::kElse:
        return skip();
      case Is::kEndIf:
        return pass();
    }
    return false;
  }

 private:
  template <class Effect>
  bool finish(Scope scope, Effect effect) {
    return steps_.offer(scope, [&](State& next) { effect(next), ++next.cpus[thread_].statement; });
  }

  bool pass() {
    return finish(Scope::kPrivate, [](State&) {});
  }

  bool skip() {
    return steps_.offer(Scope::kPrivate, [&](State& next) {
      next.cpus[thread_].statement = skip_branch(statements_, cpu_.statement);
    });
  }

  bool store(Scope scope, Word stored) {
    const Entry write{.kind = Kind::kWrite, .target = statement_.local, .value = stored};
    return finish(scope, [&](State& next) { next.queues.push(buffer_, write); });
  }

  void update(State& next) const {
    const Word old = next.memory[statement_.local];
    if (statement_.kind == Is::kExchange || old == evaluate(statement_.expected)) {
      next.memory[statement_.local] = value();
    }
    if (statement_.target != kNone) target(next) = old;
  }

  bool post(Kind kind, Location from, Location to) {
    const Entry entry{
        kind, from, to, statement_.tag, peer(), value(), evaluate(statement_.expected)};
    return finish(Scope::kPrivate, [&](State& next) { next.queues.push(buffer_, entry); });
  }

  bool poll() {
    const Queue local_writes{thread_, Queue::Name::kLocalWrites, peer()};
    const std::span<const Entry> entries = steps_.state().queues[local_writes];
    return !entries.empty() && entries.front().kind == Kind::kNotice &&
           finish(Scope::kPrivate, [&](State& next) { next.queues.pop(local_writes); });
  }

  bool post_own_get() {
    return steps_.offer(Scope::kPrivate, [&](State& next) {
      next.queues.push(buffer_, {Kind::kGet, statement_.remote, kNone, kOwnTag, peer()});
      next.cpus[thread_].has_posted = true;
    });
  }

  bool finish_own_get() {
    return is_done(kOwnTag) && (statement_.kind == Is::kGlobalFence || accepts(cpu_.fetched)) &&
           finish(Scope::kPrivate, [&](State& next) {
             next.cpus[thread_].has_posted = false;
             next.cpus[thread_].fetched = 0;
           });
  }

  [[nodiscard]] Word load(Location location) const {
    Word newest = steps_.state().memory[location];
    for (const Entry& entry : steps_.state().queues[buffer_]) {
      if (entry.kind == Kind::kWrite && entry.target == location) newest = entry.value;
    }
    return newest;
  }

  [[nodiscard]] bool is_drained() const { return steps_.state().queues[buffer_].empty(); }

  [[nodiscard]] bool is_done(std::uint32_t tag) const {
    return std::ranges::none_of(steps_.state().queues.of_thread(thread_),
                                [&](const Entry& entry) { return entry.tag == tag; });
  }

  [[nodiscard]] Word evaluate(const Expression& expression) const {
    return expression.evaluate(std::span(steps_.state().registers).subspan(cpu_.first_register));
  }
  [[nodiscard]] Word value() const { return evaluate(statement_.value); }
  [[nodiscard]] bool accepts(Word read) const {
    return combine(statement_.comparison, read, value()) != 0;
  }
  [[nodiscard]] Rank peer() const { return steps_.script().peer_of(statement_); }
  Word& target(State& next) const {
    return next.registers[cpu_.first_register + statement_.target];
  }

  Steps& steps_;
  ThreadId thread_;
  const State::Cpu& cpu_;
  std::span<const Statement> statements_;
  const Statement& statement_;
  Queue buffer_;
};

bool drain_store_buffer(Steps& steps) {
  const Queue buffer{steps.thread()};
  const std::span<const Entry> entries = steps.state().queues[buffer];
  if (entries.empty()) return false;
  const Entry oldest = entries.front();
  if (oldest.kind == Kind::kWrite) {
    return steps.offer(Scope::kShared, [&](State& next) {
      next.memory[oldest.target] = next.queues.pop(buffer).value;
    });
  }
  return steps.offer(Scope::kPrivate, [&](State& next) {
    next.queues.push({steps.thread(), Queue::Name::kPipe, oldest.peer}, next.queues.pop(buffer));
  });
}

}  // namespace

bool offer_cpu_steps(Steps& steps) {
  const std::span<const Statement> statements = steps.script().threads[steps.thread()].statements;
  return drain_store_buffer(steps) ||
         (steps.state().cpus[steps.thread()].statement < statements.size() &&
          NextStatement(steps, statements).offer());
}

std::vector<Rank> peers_of(const Script& script, const Script::Thread& thread) {
  std::vector<Rank> peers;
  for (const Statement& statement : thread.statements) {
    const bool is_fence = statement.kind == Is::kRemoteFence || statement.kind == Is::kGlobalFence;
    if (statement.remote == kNone && !is_fence) continue;
    const Rank peer = script.peer_of(statement);
    if (std::ranges::find(peers, peer) == peers.end()) peers.push_back(peer);
  }
  return peers;
}

bool has_put_to_read(const Steps& steps, Rank peer) {
  const std::span<const Statement> statements = steps.script().threads[steps.thread()].statements;
  const auto is_unread = [&](const Entry& entry) {
    return entry.kind == Kind::kUnreadPut && entry.peer == peer;
  };
  const auto is_put = [&](const Statement& statement) {
    return (statement.kind == Is::kPut || statement.kind == Is::kPutValue) &&
           steps.script().peer_of(statement) == peer;
  };
  return std::ranges::any_of(steps.state().queues.of_thread(steps.thread()), is_unread) ||
         std::ranges::any_of(statements.subspan(steps.state().cpus[steps.thread()].statement),
                             is_put);
}

}  // namespace farside::model::machines
