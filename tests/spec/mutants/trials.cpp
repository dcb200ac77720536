#include "spec/mutants/trials.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "farside/expect.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/final_check.hpp"
#include "farside/objects/kv_store.hpp"
#include "objects/memory/checked/heap_races.hpp"
#include "objects/memory/checked/rome_races.hpp"
#include "objects/messaging/checked/rpc_races.hpp"
#include "objects/stores/checked/range_races.hpp"
#include "objects/stores/kv/shards.hpp"
#include "spec/shipped/catalogue.hpp"
#include "spec/shipped/kv_store.hpp"

namespace farside::testing {
namespace {

/// Whether `object` is one whose cases a site is tried on. A part is tried on objects that use it.
bool is_tried_on(const std::string& object, const Site& site) {
  static const std::multimap<std::string, std::string> users = {
      {"ReplicatedTicketLock", "WeakLock"}, {"RemoteTicketLock", "NodeLock"},
      {"Cohort", "AsymmetricLock"},         {"VersionedRecords", "Versioned"},
      {"VersionedRecords", "ScRegion"},     {"GroupTree", "Group"},
      {"ReplicatedValues", "OwnedVar"}};
  if (site.file.starts_with("src/objects/stores/kv/")) return object == "KvStore";
  const auto [first, last] = users.equal_range(site.owner);
  return object == site.owner ||
         std::any_of(first, last, [&](const auto& user) { return user.second == object; });
}

void race_get_many(Node& node) {
  kv::CollidingStore store(node, "store",
                           {.entries_per_host = 1, .bytes_per_host = 64, .hosts = {0}});
  Barrier filled(node, "filled");
  if (node.rank() == 0) store.put("k", "old old old");
  filled.arrive_and_wait();
  if (node.rank() == 0) {
    store.put("k", "new new new");
    store.put("j", "not for you");
  } else {
    const auto value = store.get_many(std::array<std::string_view, 1>{"k"})[0];
    expect(value == "old old old" || value == "new new new", "the old value or the new");
  }
}

/// The third put swaps its slot in the round trip of its reservation.
void put_in_every_way(Node& node) {
  KvStore store(node, "store", {.entries_per_host = 1, .bytes_per_host = 4096, .hosts = {0}});
  for (const char* value : {"1", "2", "3"}) store.put("k", value);
  store.put_many(std::array<KvStore::Entry, 2>{{{"k", "new"}, {"j", "first"}}});
  expect(store.get("k") == "new" && store.get("j") == "first", "both values");
  expect(store.erase("k") && store.erase("j") && store.insert("", std::string(4088, 'x')), "room");
}

/// The invariant leaves its get pending, and must see the put before it but not the store after it.
void race_final_check(Node& node) {
  const Region<Word> word(node, "word");
  FinalCheck final_check(node, "final");
  if (node.rank() == 1) node.put(word.on(1), 1);
  Work seen;
  final_check.run([&] { seen = node.get(word.local(), word.on(1)); });
  if (node.rank() == 1) return word.local().store(2);
  node.wait(seen);
  expect(word.local().load() == 1, "the final state");
}

/// A race that the checker warns of refutes `race` too.
spec::VerifyReport verify_race(const CheckOptions& options, void (*race)(Node&)) {
  CheckReport report = check(options, race);
  if (!report.violation && !report.warnings.empty()) {
    report.verdict = Verdict::kViolation;
    report.violation = {.message = report.warnings.begin()->message};
  }
  return {.verdict = report.verdict, .violation = report.violation, .cut_short = report.cut_short};
}

/// For objects without a specification, or that share code with theirs: programs for two nodes, by
/// the start of a site's path.
const std::multimap<std::string, void (*)(Node&)>& races() {
  static const std::multimap<std::string, void (*)(Node&)> table = {
      {"src/objects/memory/heap/", heap_races::a_node_hears_of_a_mark},
      {"src/objects/memory/heap/", heap_races::a_node_hears_of_free_room},
      {"src/objects/memory/heap/", heap_races::a_reader_comes_after_the_retire},
      {"src/objects/memory/heap/", heap_races::a_reader_leaves_without_waiting},
      {"src/objects/memory/rome/", rome_races::remote_reader},
      {"src/objects/memory/rome/", rome_races::local_reader},
      {"src/objects/memory/rome/", rome_races::returning_reader},
      {"src/objects/memory/rome/", rome_races::append_then_look},
      {"src/objects/memory/rome/", rome_races::long_read},
      {"src/objects/stores/range/fetcher", range_races::remote_get},
      {"src/objects/stores/range/writer", range_races::two_writers},
      {"src/objects/messaging/rpc/", rpc_races::call_with_and_without_deadline},
      {"src/objects/messaging/rpc/connections", rpc_races::call_races_close},
      {"src/objects/messaging/rpc/connections", rpc_races::long_reply_outlasts_server},
      {"src/objects/sync/final_check", race_final_check},
  };
  return table;
}

}  // namespace

spec::VerifyReport verify_final_check() { return verify_race({.nodes = 2}, race_final_check); }

spec::VerifyReport verify_get_many() {
  // A mutant that misreads its claim on the heap retries without end.
  return verify_race({.nodes = 2, .max_executions = 500, .max_steps = 500}, race_get_many);
}

spec::VerifyReport verify_puts() {
  return verify_race({.nodes = 1, .max_executions = 50, .max_steps = 1000}, put_in_every_way);
}

std::vector<Trial> trials_of(const Site& site) {
  std::vector<Trial> trials;
  for (const spec::Case& each : spec::all_cases()) {
    if (!is_tried_on(each.object, site)) continue;
    trials.push_back({each.is_quick, [each] { return spec::verify(each.subject, each.bound); }});
  }
  if (is_tried_on("KvStore", site)) {
    trials.push_back({true, verify_get_many});
    trials.push_back({true, verify_puts});
    for (const spec::StoreCase& each : spec::kv_store_cases()) {
      trials.push_back({each.is_quick, [each] { return spec::verify(each, std::nullopt); }});
    }
  }
  for (const auto& [path, race] : races()) {
    if (!site.file.starts_with(path)) continue;
    trials.push_back({true, [race = race] { return verify_race({.nodes = 2}, race); }});
  }
  std::ranges::stable_partition(trials, &Trial::is_quick);
  return trials;
}

}  // namespace farside::testing
