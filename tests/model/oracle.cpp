#include "oracle.hpp"

#include <algorithm>

#include "oracle_run.hpp"

namespace farside::test {
namespace {

using model::Op;
using Event = Candidate::Event;

bool needs_source(const Event& event) {
  return event.kind == model::Kind::kChoice ||
         (is_read(event.kind) && event.access.location != model::kNone);
}

std::vector<Name> sources_for(const Event& event, const Candidate& candidate) {
  std::vector<Name> sources;
  if (event.kind == model::Kind::kChoice) {
    for (Name value = 0; value < event.argument; ++value) sources.push_back(value);
    return sources;
  }
  sources.push_back(model::kInitial);
  for (const Event& write : candidate.events) {
    if (is_write(write.kind) && write.access.location == event.access.location) {
      sources.push_back(write.name);
    }
  }
  return sources;
}

/// True if the attempt that `block` ends has read the last writes, its own gets' results apart.
bool fails_on_latest(const Event& block, const Candidate& candidate, const Execution& execution) {
  const auto is_inside = [&](Name name) {
    return name < block.name &&
           name >= name_of(block.thread, block.instruction - block.argument, 0);
  };
  const auto is_latest = [&](const Event& read) {
    Name last = execution.at(read.name);
    if (is_inside(last)) return true;
    for (;;) {
      const auto next = std::ranges::find_if(candidate.events, [&](const Event& write) {
        return is_write(write.kind) && write.access.location == read.access.location &&
               execution.at(write.name) == last;
      });
      if (next == candidate.events.end()) return true;
      last = next->name;
      if (!is_inside(last)) return false;
    }
  };
  return block.argument > 0 && std::ranges::all_of(candidate.events, [&](const Event& event) {
           return !is_inside(event.name) || !needs_source(event) || is_latest(event);
         });
}

class BruteForce {
 public:
  explicit BruteForce(explore::Program& program) : program_(program) {}

  /// A read takes one of the writes known so far, or refuses them all and waits for a later one.
  void extend(Execution sources, std::set<std::pair<Name, Name>> refused) {
    const Candidate candidate = PartialRun(program_, sources).candidate();
    bool all_decided = true;
    for (const Event& event : candidate.events) {
      if (!needs_source(event) || sources.contains(event.name)) continue;
      all_decided = false;
      for (const Name source : sources_for(event, candidate)) {
        if (!refused.emplace(event.name, source).second) continue;
        sources[event.name] = source;
        extend(sources, refused);
        sources.erase(event.name);
      }
    }
    if (all_decided) judge(candidate);
  }

  Executions found;

 private:
  void judge(const Candidate& candidate) {
    const bool is_blocked = std::ranges::count(candidate.events, Op::kBlock, &Event::op) > 0;
    for_each_allowed(candidate, [&](const Execution& execution) {
      if (!is_blocked) {
        found.complete.insert(execution);
      } else if (std::ranges::all_of(candidate.events, [&](const Event& event) {
                   return event.op != Op::kBlock || fails_on_latest(event, candidate, execution);
                 })) {
        found.deadlocked.insert(execution);
      }
    });
  }

  explore::Program& program_;
};

}  // namespace

Executions brute_force(explore::Program& program) {
  BruteForce search(program);
  search.extend({}, {});
  return std::move(search.found);
}

}  // namespace farside::test
