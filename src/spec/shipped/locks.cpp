#include "farside/objects/locks.hpp"

#include <fmt/core.h>

#include "farside/objects/asymmetric_lock.hpp"
#include "farside/objects/lock_table.hpp"
#include "spec/shipped/catalogue.hpp"

namespace farside::spec {
namespace {

enum class Attempts : bool { kWithout, kWith };

template <class Lock>
Subject lock_subject(Attempts attempts, const LockOptions& options) {
  std::vector<Move<Lock>> moves = {{"lock", [](Lock& it) { it.lock(); }},
                                   {"unlock", [](Lock& it) { it.unlock(); }}};
  if (attempts == Attempts::kWith) {
    moves.emplace_back("try_lock", [](Lock& it) -> Word { return it.try_lock(); });
    moves.emplace_back("try_lock, and unlock if it succeeds", [](Lock& it) -> Word {
      if (!it.try_lock()) return 0;
      it.unlock();
      return 1;
    });
  }
  return subject<Lock>(moves, options);
}

/// The home is rank 0.
template <class Lock>
void add_lock(Cases& cases, const std::string& name, const LockOptions& options = {}) {
  const Subject plain = lock_subject<Lock>(Attempts::kWithout, options);
  const Subject trying = lock_subject<Lock>(Attempts::kWith, options);
  cases.insert(
      cases.end(),
      {{name, "", plain, {.alike = {1, 2}}},
       {name, "try_lock", trying, {.nodes = 2, .calls = 2}},
       {name, "try_lock, all at once", trying, {.calls = 1, .alike = {1, 2}}},
       {name, "twice each", plain, {.nodes = 2, .calls = 4}},
       {name, "two threads on the home", plain, {.nodes = 2, .threads = {0, 0, 1}}, false},
       {name, "two threads away", plain, {.nodes = 2, .threads = {0, 1, 1}}, false},
       {name, "twice each, away", plain, {.calls = 4, .threads = {1, 2}, .alike = {1, 2}}, false}});
}

Subject table_subject(const std::vector<std::size_t>& indices, Attempts attempts, bool strong) {
  std::vector<Move<LockTable>> moves;
  for (const std::size_t index : indices) {
    const auto title = [&](const char* method) { return fmt::format("[{}].{}", index, method); };
    moves.emplace_back(title("lock"), [index](LockTable& it) { it[index].lock(); });
    moves.emplace_back(title("unlock"), [index](LockTable& it) { it[index].unlock(); });
    if (attempts == Attempts::kWithout) continue;
    moves.emplace_back(title("try_lock"),
                       [index](LockTable& it) -> Word { return it[index].try_lock(); });
  }
  return subject<LockTable>(moves, std::size_t{4}, LockTableOptions{.strong = strong});
}

void add_table(Cases& cases) {
  const auto add = [&](const char* variant, Subject table, VerifyOptions bound, bool is_quick) {
    cases.push_back({"LockTable", variant, std::move(table), std::move(bound), is_quick});
  };
  using enum Attempts;
  add("", table_subject({1}, kWithout, false), {.alike = {0, 2}}, true);
  add("strong", table_subject({1}, kWithout, true), {.alike = {0, 2}}, true);
  add("try_lock", table_subject({1}, kWith, false), {.nodes = 2}, true);
  add("strong, try_lock", table_subject({1}, kWith, true), {.nodes = 2}, false);
  add("two homes", table_subject({0, 1}, kWithout, false), {.nodes = 2, .calls = 3}, false);
  add("two locks of a home", table_subject({1, 3}, kWithout, false), {.nodes = 2, .calls = 3},
      false);
  add("twice each", table_subject({1}, kWithout, false), {.nodes = 2, .calls = 4}, false);
  add("two threads on a node", table_subject({1}, kWithout, false),
      {.nodes = 2, .threads = {0, 0, 1}}, false);
}

}  // namespace

Cases lock_cases() {
  Cases cases;
  add_lock<WeakLock>(cases, "WeakLock");
  add_lock<NodeLock>(cases, "NodeLock");
  add_lock<StrongLock>(cases, "StrongLock");

  // With budgets of 1, a third holder in a row has to meet the other cohort.
  add_lock<AsymmetricLock>(cases, "AsymmetricLock", {.local_budget = 1, .remote_budget = 1});
  const Subject strong = lock_subject<AsymmetricLock>(
      Attempts::kWithout, {.local_budget = 1, .remote_budget = 1, .strong = true});
  cases.push_back({"AsymmetricLock", "strong", strong, {.alike = {1, 2}}});

  add_table(cases);
  return cases;
}

}  // namespace farside::spec
