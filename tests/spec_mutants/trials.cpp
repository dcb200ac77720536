#include "spec_mutants/trials.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "farside/expect.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/kv_store.hpp"
#include "spec/shipped/catalogue.hpp"
#include "spec/shipped/kv_store.hpp"

namespace farside::testing {
namespace {

/// Whether `object` is the one whose cases a site is tried on.
bool answers_for(const std::string& object, const Site& site) {
  static const std::multimap<std::string, std::string> users = {
      {"TicketQueue", "WeakLock"}, {"TicketPair", "NodeLock"}, {"Cohort", "AsymmetricLock"},
      {"Records", "Versioned"},    {"Records", "ScRegion"},    {"Tree", "Group"}};
  if (site.file.starts_with("src/objects/kv/")) return object == "KvStore";
  const auto [first, last] = users.equal_range(site.owner);
  return object == site.owner ||
         std::any_of(first, last, [&](const auto& user) { return user.second == object; });
}

void race_get_many(Node& node) {
  KvStore store(node, "store",
                {.entries_per_host = 1, .bytes_per_host = 64, .hosts = {0}, .fingerprint_bits = 0});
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

}  // namespace

spec::VerifyReport verify_get_many() {
  // A mutant that misreads its claim on the heap retries without end.
  CheckReport report = check({.nodes = 2, .max_executions = 500, .max_steps = 500}, race_get_many);
  if (!report.violation && !report.warnings.empty()) {
    report.verdict = Verdict::kViolation;
    report.violation = {.message = report.warnings.begin()->message};
  }
  return {.verdict = report.verdict, .violation = report.violation, .cut_short = report.cut_short};
}

std::vector<Trial> trials_of(const Site& site) {
  std::vector<Trial> trials;
  for (const spec::Case& each : spec::all_cases()) {
    if (!answers_for(each.object, site)) continue;
    trials.push_back({each.is_quick, [each] { return spec::verify(each.subject, each.bound); }});
  }
  if (answers_for("KvStore", site)) {
    trials.push_back({true, verify_get_many});
    for (const spec::StoreCase& each : spec::kv_store_cases()) {
      trials.push_back({each.is_quick, [each] { return spec::verify(each, std::nullopt); }});
    }
  }
  std::ranges::stable_partition(trials, &Trial::is_quick);
  return trials;
}

}  // namespace farside::testing
