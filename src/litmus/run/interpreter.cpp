#include "litmus/run/interpreter.hpp"

#include <algorithm>

namespace farside::litmus {
namespace {

using model::Statement;
using Is = Statement::Kind;

/// The API has no exchange. A failed compare-swap orders nothing that the successful one does not.
Word exchange(Local<Word> word, Word value) {
  for (Word guess = 0;;) {
    const Word old = word.compare_swap(guess, value);
    if (old == guess) return old;
    guess = old;
  }
}

}  // namespace

Interpreter::Interpreter(Node& node, const model::Script::Thread& thread,
                         const Addresses& addresses)
    : node_(node), thread_(thread), addresses_(addresses), registers_(thread.registers) {}

void Interpreter::restart(Deadline deadline) {
  deadline_ = deadline;
  next_ = 0;
  registers_ = thread_.registers;
  posted_.clear();
}

bool Interpreter::run() {
  while (!has_ended()) {
    if (!step()) return false;
  }
  return true;
}

bool Interpreter::step() {
  const std::size_t index = next_++;
  const Statement& statement = thread_.statements[index];
  const Word value = statement.value.evaluate(registers_);
  switch (statement.kind) {
    case Is::kPut:
    case Is::kPutValue:
    case Is::kGet:
    case Is::kRemoteAdd:
    case Is::kRemoteCompareSwap:
      posted_.push_back(
          {post(statement, value), addresses_.remote[statement.remote].rank(), statement.tag});
      return true;
    case Is::kPoll:
      return poll(statement.peer);
    case Is::kWait:
      wait(statement.tag);
      return true;
    case Is::kRemoteFence:
      node_.remote_fence(statement.peer);
      return true;
    case Is::kGlobalFence:
      node_.read(addresses_.fresh[static_cast<std::size_t>(statement.peer)]);
      posted_.push_back({Work(), statement.peer});
      return true;
    case Is::kIf:
    case Is::kElse:
      if (value == 0) next_ = model::skip_branch(thread_.statements, index);
      return true;
    case Is::kEndIf:
      return true;
    case Is::kAssume:
      return value != 0;
    case Is::kAwaitLocal:
    case Is::kAwaitRemote:
      return await(statement, value);
    default:
      use_cpu(statement, value);
      return true;
  }
}

void Interpreter::use_cpu(const Statement& statement, Word value) {
  const std::span<const Local<Word>> local = addresses_.local;
  Word result = value;
  switch (statement.kind) {
    case Is::kLoad:
      result = local[statement.local].load();
      break;
    case Is::kStore:
      local[statement.local].store(value);
      break;
    case Is::kCopy:
      local[statement.local].store(local[statement.source].load());
      break;
    case Is::kCompareSwap:
      result = local[statement.local].compare_swap(statement.expected.evaluate(registers_), value);
      break;
    case Is::kExchange:
      result = exchange(local[statement.local], value);
      break;
    case Is::kMemoryFence:
      node_.memory_fence();
      break;
    default:
      break;
  }
  if (statement.target != model::kNone) registers_[statement.target] = result;
}

Work Interpreter::post(const Statement& statement, Word value) {
  const Remote<Word> remote = addresses_.remote[statement.remote];
  if (statement.kind == Is::kPutValue) return node_.put(remote, value);
  const Local<Word> local = addresses_.local[statement.local];
  switch (statement.kind) {
    case Is::kPut:
      return node_.put(remote, local);
    case Is::kGet:
      return node_.get(local, remote);
    case Is::kRemoteAdd:
      return node_.fetch_add(local, remote, value);
    default:
      return node_.compare_swap(local, remote, statement.expected.evaluate(registers_), value);
  }
}

bool Interpreter::poll(Rank peer) {
  const auto oldest = std::ranges::find_if(
      posted_, [&](const Posted& posted) { return posted.peer == peer && !posted.polled; });
  if (oldest == posted_.end()) return false;
  oldest->polled = true;
  node_.wait(oldest->work);
  return true;
}

void Interpreter::wait(std::uint32_t tag) {
  Work tagged;
  for (const Posted& posted : posted_) {
    if (posted.tag == tag) tagged |= posted.work;
  }
  node_.wait(tagged);
}

bool Interpreter::await(const Statement& statement, Word value) {
  const bool is_remote = statement.kind == Is::kAwaitRemote;
  if (is_remote) posted_.push_back({Work(), addresses_.remote[statement.remote].rank()});
  const auto holds = [&] {
    const Word seen = is_remote ? node_.read(addresses_.remote[statement.remote])
                                : addresses_.local[statement.local].load();
    return model::combine(statement.comparison, seen, value) != 0;
  };
  if (deadline_ != Deadline::max()) return node_.await_until(deadline_, holds);
  node_.await(holds);
  return true;
}

}  // namespace farside::litmus
