// Whether a history is linearizable depends on its responses and its timing, and a timing with more
// precedences is harder to meet. So for each set of responses, the weakest timings that fail are
// found once. An execution is at fault if the model lets its points be ordered as one of them says.

#include "spec/linearizability/exhaustive.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "check/inspect.hpp"
#include "farside/error.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/thread.hpp"
#include "model/consistency.hpp"
#include "spec/linearizability/history.hpp"
#include "spec/linearizability/timings.hpp"

namespace farside::spec {
namespace {

using checker::Moment;

/// Runs a client, and checks each execution. Calls are numbered in the client's order.
class LinearizabilityCheck {
 public:
  explicit LinearizabilityCheck(const Client& client) : client_(client) {
    std::vector<std::size_t> lengths;
    add(client.before, "first, rank 0");
    for (const Client::Thread& thread : client.threads) {
      add(thread.requests, fmt::format("thread {}, on rank {}", lengths.size(), thread.rank));
      lengths.push_back(thread.requests.size());
    }
    add(client.after, "last, rank 0");
    timings_ = all_timings(lengths);
    responses_.resize(calls_.size());
  }

  void run(Node& node, const Store& store) const {
    Barrier phase(node, "client");
    if (node.rank() == 0) perform(store, 0, client_.before.size());
    if (!client_.before.empty()) phase.arrive_and_wait();
    race(node, store);
    if (!client_.after.empty()) phase.arrive_and_wait();
    if (node.rank() == 0)
      perform(store, calls_.size() - client_.after.size(), client_.after.size());
  }

  std::optional<std::string> find_violation(const checker::Inspection& execution) {
    const model::Graph& graph = execution.graph;
    for (const checker::Record& record : execution.records) {
      const std::size_t call = record.key / 2;
      if (record.key % 2 != 0) {
        responses_[call].value = record.bytes;
        continue;
      }
      const auto returned = record.as<Returned>();
      calls_[call].start = returned.start;
      calls_[call].end = returned.end;
      responses_[call].succeeded = returned.succeeded;
    }
    auto [known, is_new] = failing_.try_emplace(responses_);
    if (is_new) known->second = weakest_failing_timings();
    for (const Timing* timing : known->second) {
      std::vector<model::Edge> edges;
      for (const auto& [a, b] : precedences_across_threads(*timing)) {
        edges.push_back({calls_[a].end.point_in(graph), calls_[b].start.point_in(graph),
                         model::Rule::kProgramOrder});
      }
      if (consistency_.allows(graph, edges)) return explain(*timing);
    }
    return std::nullopt;
  }

 private:
  struct ClientCall {
    const Request* request;
    std::string caller;
    Moment start = {};
    Moment end = {};
  };

  /// What call n records under the key 2n. Its response's value goes under 2n + 1.
  struct Returned {
    Moment start;
    Moment end;
    bool succeeded;
  };

  using Precedence = std::pair<std::size_t, std::size_t>;

  void add(const std::vector<Request>& requests, const std::string& caller) {
    for (const Request& request : requests) calls_.push_back({&request, caller});
  }

  void perform(const Store& store, std::size_t first, std::size_t count) const {
    for (std::size_t call = first; call < first + count; ++call) {
      const Moment start = Moment::now();
      const Response response = store(*calls_[call].request);
      checker::record_value(2 * call, Returned{start, Moment::now(), response.succeeded});
      checker::record(2 * call + 1, response.value);
    }
  }

  /// The node's own thread is the last of the client's threads on it.
  void race(Node& node, const Store& store) const {
    std::vector<Thread> spawned;
    std::function<void()> work;
    std::size_t first = client_.before.size();
    for (const auto& [rank, requests] : client_.threads) {
      if (rank == node.rank()) {
        if (work) spawned.push_back(node.spawn(work));
        work = [this, &store, first, count = requests.size()] { perform(store, first, count); };
      }
      first += requests.size();
    }
    if (work) work();
    for (Thread& thread : spawned) thread.join();
  }

  [[nodiscard]] std::vector<const Timing*> weakest_failing_timings() const {
    const std::size_t before = client_.before.size();
    History history;
    for (std::size_t call = 0; call < calls_.size(); ++call) {
      const std::uint64_t time = call < before ? call : call + 2 * kMaxRacingCalls;
      history.push_back({*calls_[call].request, responses_[call], {time, time}});
    }
    std::vector<const Timing*> failing;
    for (const Timing& timing : timings_) {
      if (std::ranges::any_of(failing, [&](const Timing* bad) { return timing.implies(*bad); })) {
        continue;
      }
      for (std::size_t call = before; const auto& [start, end] : timing.intervals) {
        history[call++].interval = {before + start, before + end};
      }
      if (find_linearization_failure(history)) failing.push_back(&timing);
    }
    return failing;
  }

  [[nodiscard]] std::vector<Precedence> precedences_across_threads(const Timing& timing) const {
    const std::size_t before = client_.before.size();
    std::vector<Precedence> pairs;
    for (std::size_t a = 0; a < timing.intervals.size(); ++a) {
      for (std::size_t b = 0; b < timing.intervals.size(); ++b) {
        if (timing.intervals[a].precedes(timing.intervals[b]) &&
            calls_[before + a].start.thread != calls_[before + b].start.thread) {
          pairs.emplace_back(before + a, before + b);
        }
      }
    }
    return pairs;
  }

  [[nodiscard]] std::string explain(const Timing& timing) const {
    std::string text = "not linearizable: no order of these calls explains their results";
    for (std::size_t call = 0; call < calls_.size(); ++call) {
      text += fmt::format("\n  {}. {}: {}", call + 1, calls_[call].caller,
                          describe(*calls_[call].request, responses_[call]));
    }
    for (const auto& [a, b] : precedences_across_threads(timing)) {
      text += fmt::format("\n  where call {} returns before call {} starts", a + 1, b + 1);
    }
    return text;
  }

  const Client& client_;
  std::vector<Timing> timings_;
  std::map<std::vector<Response>, std::vector<const Timing*>> failing_;
  model::Consistency consistency_;

  // The moments and the responses are those of the execution that is being judged.
  std::vector<ClientCall> calls_;
  std::vector<Response> responses_;
};

}  // namespace

CheckReport check_linearizable(const CheckOptions& options, const StoreBuilder& build,
                               const Client& client) {
  for (const Client::Thread& thread : client.threads) {
    if (thread.rank >= 0 && thread.rank < options.nodes) continue;
    throw UsageError(fmt::format("this client has a thread on rank {}; use ranks from 0 to {}",
                                 thread.rank, options.nodes - 1));
  }
  LinearizabilityCheck check(client);
  return checker::check_inspecting(
      options, [&](Node& node) { check.run(node, build(node)); },
      {.inspector = std::bind_front(&LinearizabilityCheck::find_violation, &check)});
}

}  // namespace farside::spec
