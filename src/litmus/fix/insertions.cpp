#include "litmus/fix/fix.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/budget.hpp"

namespace farside::litmus {
namespace {

using model::Statement;
using Is = Statement::Kind;
using Add = Insertion::Kind;

bool is_store(const Statement& statement) {
  return statement.kind == Is::kStore || statement.kind == Is::kCopy;
}

void add_useful(const model::Script& script, model::ThreadId thread, std::uint32_t before,
                std::vector<Insertion>& useful) {
  const std::span<const Statement> statements = script.threads[thread].statements;
  if (std::ranges::any_of(statements.first(before), is_store)) {
    useful.push_back({thread, before, Add::kMemoryFence});
  }
  std::set<Rank> peers;
  for (std::uint32_t index = 0; index < before; ++index) {
    if (!statements[index].is_posted()) continue;
    peers.insert(script.peer_of(statements[index]));
    useful.push_back({thread, before, Add::kWait, 0, index});
  }
  for (const Rank peer : peers) {
    useful.push_back({thread, before, Add::kRemoteFence, peer});
    useful.push_back({thread, before, Add::kGlobalFence, peer});
  }
}

std::uint32_t new_tag(Test& test) {
  for (int number = 0;; ++number) {
    base::Budget::charge(test.tag_names.size());
    std::string name = fmt::format("d{}", number);
    if (std::ranges::count(test.tag_names, name) + std::ranges::count(test.location_names, name) ==
        0) {
      test.tag_names.push_back(std::move(name));
      return static_cast<std::uint32_t>(test.tag_names.size() - 1);
    }
  }
}

void insert(Test& test, const Insertion& insertion) {
  std::vector<Statement>& statements = test.script.threads[insertion.thread].statements;
  base::Budget::charge(statements.size());
  const auto at = statements.begin() + insertion.before;
  const Rank peer = insertion.peer;
  switch (insertion.kind) {
    case Add::kMemoryFence:
      statements.insert(at, {.kind = Is::kMemoryFence});
      return;
    case Add::kRemoteFence:
      statements.insert(at, {.kind = Is::kRemoteFence, .peer = peer});
      return;
    case Add::kWait:
      statements.insert(at, {.kind = Is::kWait, .tag = statements[insertion.operation].tag});
      return;
    case Add::kGlobalFence: {
      // A global fence is a get, whose completion would shift what each later poll takes.
      const Statement fence = {.kind = Is::kGlobalFence, .peer = peer};
      const Statement poll = {.kind = Is::kPoll, .peer = peer};
      const auto polls = [&](const Statement& s) { return s.kind == Is::kPoll && s.peer == peer; };
      if (std::none_of(at, statements.end(), polls)) {
        statements.insert(at, fence);
      } else {
        statements.insert(at, {fence, poll});
      }
    }
  }
}

}  // namespace

std::vector<Insertion> useful_insertions(const Test& test) {
  std::vector<Insertion> useful;
  for (model::ThreadId thread = 0; thread < test.script.threads.size(); ++thread) {
    const std::size_t length = test.script.threads[thread].statements.size();
    for (std::uint32_t before = 1; before < length; ++before) {
      base::Budget::charge(before, useful.size() * sizeof(Insertion));  // it is copied as it grows
      add_useful(test.script, thread, before, useful);
    }
  }
  std::ranges::sort(useful);
  return useful;
}

Test with_insertions(const Test& test, std::span<const Insertion> insertions) {
  Test result = test;
  for (const Insertion& insertion : insertions) {
    if (insertion.kind != Add::kWait) continue;
    Statement& operation = result.script.threads[insertion.thread].statements[insertion.operation];
    if (operation.tag == model::kNone) operation.tag = new_tag(result);
  }
  // Last first, so that the indices of the others stay right.
  std::for_each(insertions.rbegin(), insertions.rend(),
                [&](const Insertion& insertion) { insert(result, insertion); });
  return result;
}

}  // namespace farside::litmus
