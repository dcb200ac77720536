#include "spec/verify/refinement.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/lane.hpp"
#include "farside/error.hpp"

namespace farside::spec {
namespace {

constexpr const char* kName = "object";

/// The record of a client's thread after a call, or before its first.
struct Progress {
  std::size_t thread;
  std::size_t calls;
  checker::Moment moment;
  std::optional<Word> result;
};

bool implies(const CallContext::Order& strong, const CallContext::Order& weak) {
  return std::ranges::equal(strong, weak,
                            [](const CallContext::Set& more, const CallContext::Set& fewer) {
                              return (fewer & ~more).none();
                            });
}

std::size_t shortfall(const CallContext::Order& promised, const CallContext::Order& kept) {
  std::size_t count = 0;
  for (std::size_t p = 0; p < kept.size(); ++p) count += (promised[p] & ~kept[p]).count();
  return count;
}

std::string in_words(Stamp stamp) {
  using enum Stamp::Kind;
  switch (stamp.kind) {
    case kCpuRead:
      return "a load";
    case kCpuWrite:
      return "a store";
    case kNicLocalRead:
      return fmt::format("the reading of a put to rank {}", stamp.node);
    case kNicRemoteWrite:
      return fmt::format("a put to rank {}", stamp.node);
    case kNicAtomicRead:
      return fmt::format("a remote atomic on rank {}", stamp.node);
    case kNicRemoteRead:
      return fmt::format("a get from rank {}", stamp.node);
    case kNicLocalWrite:
      return fmt::format("the result of a get from rank {}", stamp.node);
    default:
      return fmt::format("a remote fence towards rank {}", stamp.node);
  }
}

}  // namespace

Refinement::Refinement(const Subject& subject, const VerifyOptions& options,
                       const ClientProgram& client, const TimeLimit& time_limit)
    : subject_(subject),
      options_(options),
      client_(client),
      time_limit_(time_limit),
      context_(client, options.nodes),
      monitor_(kName) {
  for (const ClientProgram::Thread& thread : client.threads) {
    results_.emplace_back(thread.moves.size());
    moments_.emplace_back(thread.moves.size() + 1);
  }
}

CheckReport Refinement::run_specification() {
  const auto collect = [&](const checker::Inspection& execution) {
    // What ordinary code orders, such as the first use of a static, is no promise.
    CallContext::Order order = context_.order_in(execution.graph, moments_, execution.is_ordinary);
    std::vector<CallContext::Order>& known = allowed_[results_];
    if (std::ranges::none_of(known, [&](const auto& other) { return implies(order, other); })) {
      std::erase_if(known, [&](const auto& other) { return implies(other, order); });
      known.push_back(std::move(order));
    }
    return std::nullopt;
  };
  CheckReport report = explore(
      {.is_on = true, .substitute = options_.against, .observer = &monitor_}, collect, false);
  monitor_.conclude(report);
  return report;
}

std::optional<CheckReport> Refinement::compare(Promises promises) {
  CheckReport specified = run_specification();
  if (specified.violation) return std::nullopt;
  specified.executions = 0;  // only those of the code count
  if (specified.verdict != Verdict::kVerified) return specified;
  promises_ = promises;
  return explore(
      {.is_on = options_.abstract_parts, .real_object = kName},
      [&](const checker::Inspection& execution) { return find_mismatch(execution.graph); }, true);
}

CheckReport Refinement::explore(checker::Abstraction abstraction,
                                const checker::Inspector& inspector, bool explains) {
  const auto inspect = [&](const checker::Inspection& execution) {
    for (const checker::Record& record : execution.records) {
      if (record.key != 0) continue;
      const auto [thread, calls, moment, result] = record.as<Progress>();
      moments_[thread][calls] = moment;
      if (calls > 0) results_[thread][calls - 1] = result;
    }
    return inspector(execution);
  };
  abstraction.spells_out_fences = true;
  return time_limit_.run([&](CheckOptions options) {
    options.abstract = abstraction.is_on;
    options.nodes = options_.nodes;
    return checker::check_inspecting(
        options, [this](Node& node) { run(node); },
        {inspect, [this](checker::Record record) { monitor_.on_record(record); }, abstraction,
         explains});
  });
}

/// The node's own thread is the last of the client's threads on it.
void Refinement::run(Node& node) const {
  std::shared_ptr<void> object;
  try {
    object = subject_.build(node, kName);
  } catch (const std::exception& error) {
    monitor_.fails(error);
    throw;
  }
  std::vector<Thread> spawned;
  std::function<void()> work;
  for (std::size_t thread = 0; thread < client_.threads.size(); ++thread) {
    if (client_.threads[thread].rank != node.rank()) continue;
    if (work) spawned.push_back(node.spawn(work));
    work = [this, thread, &object] { run_thread(thread, object.get()); };
  }
  if (work) work();
  for (Thread& thread : spawned) thread.join();
}

void Refinement::run_thread(std::size_t thread, void* object) const try {
  const std::vector<std::size_t>& moves = client_.threads[thread].moves;
  checker::record_value(0, Progress{thread, 0, checker::Moment::now(), {}});
  for (std::size_t call = 0; call < moves.size(); ++call) {
    SpecificationMonitor::begin_move(subject_.moves[moves[call]].name);
    const std::optional<Word> result =
        subject_.moves[moves[call]].call(object, ClientProgram::value(thread, call));
    checker::record_value(0, Progress{thread, call + 1, checker::Moment::now(), result});
  }
  SpecificationMonitor::end_moves();
  core::enter(*core::current_lane->node, {});  // throws any error that the last call deferred
} catch (const UsageError&) {
  throw;  // the client has misused the object
} catch (const std::exception& error) {
  monitor_.fails(error);
  throw;
}

std::optional<std::string> Refinement::find_mismatch(const model::Graph& graph) {
  const auto found = allowed_.find(results_);
  if (found == allowed_.end()) {
    return "the specification allows no execution with these results: " + describe_results();
  }
  const CallContext::Order kept = context_.order_in(graph, moments_);
  std::vector<const CallContext::Order*> candidates;
  for (const CallContext::Order& promised : found->second) {
    if (implies(kept, promised)) return std::nullopt;
    candidates.push_back(&promised);
  }
  std::ranges::stable_sort(candidates, {}, [&](auto* order) { return shortfall(*order, kept); });
  std::optional<Promise> nearest;
  for (const CallContext::Order* promised : candidates) {
    std::optional<Promise> broken = first_broken(graph, *promised, kept, true);
    if (!broken && promises_ == Promises::kAll)
      broken = first_broken(graph, *promised, kept, false);
    if (!broken) return std::nullopt;
    if (!nearest) nearest = broken;
  }
  const std::span<const CallContext::Access> all = context_.all();
  broke_within_a_thread_ = all[nearest->first].thread == all[nearest->second].thread;
  return explain(*nearest);
}

/// Prefers a late call on the first side and an early one on the second, so that the promise that
/// is named is the one between the nearest calls.
std::optional<Refinement::Promise> Refinement::first_broken(const model::Graph& graph,
                                                            const CallContext::Order& promised,
                                                            const CallContext::Order& kept,
                                                            bool across_threads) {
  const std::span<const CallContext::Access> all = context_.all();
  for (std::size_t after = 0; after < all.size(); ++after) {
    const CallContext::Set doubtful = promised[after] & ~kept[after];
    std::optional<Promise> broken;
    for (std::size_t before = 0; doubtful.any() && before < all.size(); ++before) {
      if (!doubtful[before] || (broken && all[broken->first].call >= all[before].call)) continue;
      if ((all[before].thread != all[after].thread) != across_threads) continue;
      if (!context_.is_ordered(graph, moments_, before, after)) broken = {before, after};
    }
    if (broken) return broken;
  }
  return std::nullopt;
}

std::string Refinement::describe_results() const {
  std::string text;
  for (std::size_t thread = 0; thread < results_.size(); ++thread) {
    for (std::size_t call = 0; const std::optional<Word> result : results_[thread]) {
      text += fmt::format("{}{}: {} returns {}", text.empty() ? "" : "; ", client_.title(thread),
                          subject_.moves[client_.threads[thread].moves[call++]].name,
                          result ? std::to_string(*result) : "nothing");
    }
  }
  return text;
}

std::string Refinement::explain(Promise promise) const {
  const auto side = [&](std::size_t index, std::string_view relation) {
    const auto [thread, call, stamp] = context_.all()[index];
    return fmt::format("{} ({}) {} call {} of {} ({})", in_words(stamp), to_string(stamp), relation,
                       call + 1, client_.title(thread),
                       subject_.moves[client_.threads[thread].moves[call]].name);
  };
  return fmt::format("the specification promises that {} comes before {}; nothing orders them",
                     side(promise.first, "before"), side(promise.second, "after"));
}

}  // namespace farside::spec
