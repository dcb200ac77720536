#include "spec/shipped/kv_store.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "objects/stores/kv/shards.hpp"
#include "spec/verify/series.hpp"

namespace farside::spec {
namespace {

std::vector<Client> chosen_races() {
  return {
      // Gets race an overwrite.
      {.before = {put("k", "old")},
       .threads = {{0, {get("k")}}, {1, {put("k", "new")}}, {2, {get("k"), get("k")}}}},
      // Gets race an insert.
      {.threads = {{0, {insert("k", "a")}}, {1, {get("k")}}, {2, {get("k")}}}},
      // A get races the reuse of its space by its key.
      {.before = {put("k", "old")},
       .threads = {{1, {put("k", "a"), put("k", "b")}}, {2, {get("k")}}}},
      // A get races an erase and the reuse of its space by another key.
      {.before = {put("k", "old")},
       .threads = {{1, {erase("k"), put("j", "new")}}, {2, {get("k"), get("j")}}}},
      // Two inserts of one key.
      {.threads = {{1, {insert("k", "a"), get("k")}}, {2, {insert("k", "b"), get("k")}}}},
      // Two inserts of colliding keys.
      {.threads = {{1, {insert("k", "a"), get("j")}}, {2, {insert("j", "b"), get("k")}}},
       .after = {get("k"), get("j")}},
      // Two inserts race the erase of a colliding key.
      {.before = {put("j", "old")},
       .threads = {{1, {erase("j"), insert("k", "a")}}, {2, {insert("k", "b")}}},
       .after = {erase("k"), get("k")}},
      // Three nodes make two calls each.
      {.before = {put("k", "old")},
       .threads = {{0, {get("k"), get("j")}},
                   {1, {put("k", "a"), get("j")}},
                   {2, {insert("j", "b"), get("k")}}}},
      // A get of several words races their reuse.
      {.before = {put("k", std::string(20, 'o'))},
       .threads = {{1, {erase("k"), put("k", std::string(20, 'n'))}}, {2, {get("k")}}}},
      // Two compare-and-sets.
      {.before = {put("k", "old")},
       .threads = {{0, {get("k")}},
                   {1, {compare_and_set("k", "old", "a")}},
                   {2, {compare_and_set("k", "old", "b")}}},
       .after = {get("k")}},
      // A compare-and-set races an erase and an insert.
      {.before = {put("k", "old")},
       .threads = {{1, {compare_and_set("k", "old", "a")}}, {2, {erase("k"), insert("k", "b")}}},
       .after = {get("k")}},
      // Two erases race a put.
      {.before = {put("k", "old")},
       .threads = {{0, {erase("k")}}, {1, {erase("k")}}, {2, {put("k", "a")}}},
       .after = {get("k")}},
      // Two threads of a node put.
      {.threads = {{1, {put("k", "a")}}, {1, {put("k", "b")}}}, .after = {get("k")}},
  };
}

/// A thread's first overwrite puts its copy after the swap, and its later ones before.
std::vector<Client> races_with_copies() {
  return {
      // A get races an insert, and an overwrite of each kind.
      {.threads = {{1, {insert("k", "a"), put("k", "b"), put("k", "c")}}, {2, {get("k")}}}},
      // Two gets race a copy that comes before its swap.
      {.before = {put("k", "old"), put("k", "older")},
       .threads = {{0, {put("k", "new")}}, {2, {get("k"), get("k")}}}},
      // A get races an erase and the reuse of its slot by another key.
      {.before = {put("k", "old")},
       .threads = {{1, {erase("k"), put("j", "new")}}, {2, {get("k"), get("j")}}}},
      // A late copy outlasts a newer one.
      {.before = {put("k", "old")},
       .threads = {{1, {compare_and_set("k", "old", "a")}}, {2, {put("k", "b")}}},
       .after = {get("k")}},
      // A put loses to an erase after it has put its copy.
      {.before = {put("k", "old"), put("k", "older")},
       .threads = {{0, {put("k", "a")}}, {1, {erase("k")}}},
       .after = {get("k")}},
      // A get races the reuse of a record that has a checksum but no copy.
      {.before = {put("a", ""), put("b", ""), put("c", ""), put("d", ""), put("k", "old")},
       .threads = {{1, {put("k", "a"), put("k", "b")}}, {2, {get("k")}}}},
  };
}

/// What one rank's thread may do: up to `calls` calls from the menu.
struct Role {
  Rank rank;
  std::size_t calls;
  std::vector<Request> menu;
};

/// Every sequence of calls that the role allows. Each write has a value of its own.
std::vector<std::vector<Request>> call_sequences(const Role& role) {
  std::vector<std::vector<Request>> all(1);
  for (std::size_t done = 0; done < all.size() && all[done].size() < role.calls; ++done) {
    for (Request request : role.menu) {
      std::vector<Request> longer = all[done];
      request.value = fmt::format("{}.{}", role.rank, longer.size());
      longer.push_back(request);
      all.push_back(std::move(longer));
    }
  }
  return all;
}

/// All clients with these roles. At first "k" holds "old", and at the end rank 0 gets both keys.
std::vector<Client> all_with(const std::vector<Role>& roles) {
  std::vector<Client> clients = {{.before = {put("k", "old")}, .after = {get("k"), get("j")}}};
  for (const Role& role : roles) {
    std::vector<Client> longer;
    for (const std::vector<Request>& requests : call_sequences(role)) {
      for (const Client& client : clients) {
        longer.push_back(client);
        if (!requests.empty()) longer.back().threads.push_back({role.rank, requests});
      }
    }
    clients = std::move(longer);
  }
  return clients;
}

std::string call_in_words(const Request& request) {
  const std::string text = describe(request, {});
  return text.substr(0, text.rfind(" -> "));
}

std::vector<std::string> client_in_words(const Client& client) {
  std::vector<std::string> lines;
  const auto add = [&](const std::string& caller, const std::vector<Request>& requests) {
    std::vector<std::string> calls(requests.size());
    std::ranges::transform(requests, calls.begin(), call_in_words);
    if (!calls.empty()) lines.push_back(fmt::format("{}: {}", caller, fmt::join(calls, "; ")));
  };
  add("first, rank 0", client.before);
  for (const auto& [rank, requests] : client.threads) add(fmt::format("rank {}", rank), requests);
  add("last, rank 0", client.after);
  return lines;
}

}  // namespace

// Three writers at once have too many executions for this list.
std::vector<StoreCase> kv_store_cases() {
  const std::vector<Request> any = {get("k"),        put("k", {}),
                                    insert("k", {}), compare_and_set("k", "old", {}),
                                    erase("k"),      insert("j", {})};
  const std::vector<Request> gets = {get("k"), get("j")};
  return {
      {"3 nodes, 2 calls a thread; chosen races only", chosen_races()},
      {"3 nodes, copies in the index; chosen races only", races_with_copies(), true, true},
      {"3 nodes, copies in the index; rank 1: 2 calls, rank 2: 1 get",
       all_with({{2, 1, gets}, {1, 2, any}}), false, true},
      {"3 nodes; rank 0: 1 get, ranks 1 and 2: 1 call each",
       all_with({{0, 1, gets}, {1, 1, any}, {2, 1, any}}), false},
      {"3 nodes; rank 1: 2 calls, rank 2: 2 gets", all_with({{1, 2, any}, {2, 2, gets}}), false},
      {"3 nodes; rank 1: 2 calls, rank 0: 1 call", all_with({{0, 1, any}, {1, 2, any}}), false},
      {"3 nodes; rank 1: 2 calls, ranks 0 and 2: 2 gets of k each",
       all_with({{0, 2, {get("k")}}, {1, 2, any}, {2, 2, {get("k")}}}), false},
      {"3 nodes; rank 1: 3 calls, rank 2: 1 get", all_with({{2, 1, gets}, {1, 3, any}}), false},
  };
}

/// The store is the smallest whose allocator treats a small record as that of a usual store does.
/// With copies, it is the smallest in which a thread keeps a spare.
CheckReport check_kv_store(CheckOptions options, const Client& client, bool has_copies) {
  const KvOptions tiny = {.entries_per_host = 1,
                          .bytes_per_host = has_copies ? 65'536U : 4096U,
                          .hosts = {0},
                          .inline_bytes = has_copies ? 8 : 0};
  options.nodes = 3;
  const auto build = [&](Node& node) -> Store {
    const auto store = std::make_shared<kv::CollidingStore>(node, "store", tiny);
    return [store](const Request& request) { return perform(*store, request); };
  };
  return check_linearizable(options, KvModel(), build, client);
}

VerifyReport verify(const StoreCase& each, std::optional<std::chrono::duration<double>> timeout,
                    model::MemoryModel model) {
  const TimeLimit time_limit(timeout);
  VerifyReport report;
  for (const Client& client : each.clients) {
    CheckReport checked = time_limit.run([&](CheckOptions options) {
      options.model = model.list();
      return check_kv_store(std::move(options), client, each.has_copies);
    });
    if (!checked.violation && !checked.warnings.empty()) {
      checked.verdict = Verdict::kViolation;
      checked.violation = {.message = checked.warnings.begin()->message};
    }
    ++report.clients;
    report.executions += checked.executions;
    if (checked.verdict == Verdict::kVerified) continue;
    conclude(report, std::move(checked), client_in_words(client));
    break;
  }
  return report;
}

}  // namespace farside::spec
