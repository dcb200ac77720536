#include "check/native/story/plot.hpp"

#include <set>

#include "model/sequential.hpp"

namespace farside::checker {

using model::Event;
using model::event_at;
using model::EventId;
using model::Graph;
using model::kNone;
using model::Op;
using model::Operation;
using model::OperationId;
using model::Rule;

namespace {

/// The checker does not see what a condition is computed from, so it takes this many last reads.
constexpr int kLastReads = 4;

std::span<const Event> events_of(const Graph& graph, OperationId id) {
  return graph.events().subspan(graph.operation(id).first, graph.operation(id).size);
}

/// What leads to an operation by program order and by reading.
std::vector<bool> past_of(const Graph& graph, OperationId last) {
  std::vector<bool> past(graph.operations().size());
  std::vector<std::size_t> reached(graph.threads().size());
  for (std::vector<OperationId> open = {last}; !open.empty();) {
    const OperationId goal = open.back();
    open.pop_back();
    const model::ThreadId thread = graph.operation(goal).thread;
    while (!past[goal]) {
      const OperationId id = graph.threads()[thread].operations[reached[thread]++];
      past[id] = true;
      for (const Event& event : events_of(graph, id)) {
        for (const model::Link& link : graph.links(event)) {
          if (link.count > 0) open.push_back(graph.event(link.first).operation);
        }
        if (is_read(event.kind) && event.source != model::kInitial) {
          open.push_back(graph.event(event.source).operation);
        }
      }
    }
  }
  return past;
}

/// Prefers one through a late read of the user's, and tearing only if nothing else explains it.
model::Cycle find_cycle(const Transcript& transcript, const std::vector<bool>& past) {
  const Graph& graph = transcript.graph();
  model::Focus focus{past, {}};
  for (auto point = transcript.order().rbegin(); point != transcript.order().rend(); ++point) {
    const Event& event = graph.event(event_at(*point));
    if (is_read(event.kind) && past[event.operation] && !transcript.is_internal(event.operation) &&
        write_missed_by(graph, event) != kNone) {
      focus.preferred.push_back(event_at(*point));
    }
  }
  model::Cycle cycle = sequential_cycle(graph, focus);
  focus.whole_transfers = true;
  return cycle.empty() ? sequential_cycle(graph, focus) : cycle;
}

std::optional<Reordering> find_reordering(const Transcript& transcript, const model::Cycle& cycle) {
  const Graph& graph = transcript.graph();
  std::optional<Reordering> found;
  for (std::size_t index = 0; index < cycle.size(); ++index) {
    const EventId a = event_at(cycle[index].from);
    const EventId b = event_at(cycle[index].to);
    const bool is_order =
        cycle[index].rule == Rule::kProgramOrder || cycle[index].rule == Rule::kAtomicOrder;
    if (!is_order || transcript.time_of(a) <= transcript.time_of(b)) continue;
    const OperationId operation = graph.event(a).operation;
    if (found && transcript.is_internal(operation)) continue;
    const EventId before = event_at(cycle[(index + cycle.size() - 1) % cycle.size()].from);
    const EventId after = event_at(cycle[(index + 1) % cycle.size()].to);
    if (operation != graph.event(b).operation) {
      found = {Reordering::Kind::kOvertaking, a, b};
    } else if (graph.operation(operation).op == Op::kAtomic) {
      found = {Reordering::Kind::kSplit, a, after};
    } else {
      found = {Reordering::Kind::kTearing, a, is_read(graph.event(a).kind) ? after : before, b};
    }
  }
  return found;
}

/// Decides which operations are told: those on the locations that the cycle and the last reads
/// involve, and the waits and fences around them.
class Casting {
 public:
  Casting(const Transcript& transcript, Plot& plot)
      : transcript_(transcript), graph_(transcript.graph()), plot_(plot) {}

  void cast() {
    for (OperationId id = 0; id < graph_.operations().size(); ++id) {
      const bool is_stuck = !plot_.failure && graph_.operation(id).op == Op::kBlock;
      if (id == plot_.failure || is_stuck) involve_last_reads(id);
      if (transcript_.is_laid_open()) involve(id);
      if (plot_.crucial[id] || (plot_.cycle.empty() && hears_from_another(id))) involve(id);
    }
    for (std::size_t known = 0; std::exchange(known, locations_.size()) != locations_.size();) {
      for (OperationId id = 0; id < graph_.operations().size(); ++id) {
        if (plot_.past[id] && is_involved(id)) tell_access(id);
      }
    }
    for (const Graph::Thread& thread : graph_.threads()) tell_ordering(thread);
  }

 private:
  void involve(OperationId id) {
    if (transcript_.is_internal(id)) return;
    for (const Event& event : events_of(graph_, id)) {
      if (event.location != kNone) locations_.insert(event.location);
    }
  }

  void involve_last_reads(OperationId last) {
    const std::vector<OperationId>& all =
        graph_.threads()[graph_.operation(last).thread].operations;
    int reads = 0;
    for (auto id = all.rbegin(); id != all.rend() && reads < kLastReads; ++id) {
      const Op op = graph_.operation(*id).op;
      const bool only_writes = op == Op::kStore || op == Op::kPut;
      if (only_writes && reads > 0) return;
      if (only_writes || graph_.operation(*id).reads == 0) continue;
      involve(*id);
      ++reads;
    }
  }

  [[nodiscard]] bool hears_from_another(OperationId id) const {
    return plot_.past[id] && std::ranges::any_of(events_of(graph_, id), [&](const Event& event) {
             return is_read(event.kind) && event.source != model::kInitial &&
                    graph_.event(event.source).thread != event.thread;
           });
  }

  [[nodiscard]] bool is_involved(OperationId id) const {
    return !transcript_.is_internal(id) &&
           std::ranges::any_of(events_of(graph_, id), [&](const Event& event) {
             return locations_.contains(event.location);
           });
  }

  /// Also tells the write that comes too late for it.
  void tell_access(OperationId id) {
    plot_.told[id] = true;
    involve(id);
    for (const Event& event : events_of(graph_, id)) {
      const EventId missed = is_read(event.kind) ? write_missed_by(graph_, event) : kNone;
      if (missed == kNone) continue;
      const OperationId late = graph_.event(missed).operation;
      if (!transcript_.is_internal(late)) plot_.told[late] = true;
    }
  }

  void tell_ordering(const Graph::Thread& thread) {
    bool has_begun = transcript_.is_laid_open();
    for (const OperationId id : thread.operations) {
      has_begun = has_begun || plot_.told[id];
      if (!plot_.past[id] || transcript_.is_internal(id)) continue;
      const Op op = graph_.operation(id).op;
      const std::string_view function = transcript_.entry(id).function;
      const bool is_fence = function.ends_with("_fence") && !is_part_of_next(thread, id);
      if ((has_begun && is_fence) || (op == Op::kChoose && function == "test") ||
          (op == Op::kWait && (function == "wait" || function == "test") && awaits_told(id)) ||
          (op == Op::kSpawn && plot_.crucial[id])) {
        plot_.told[id] = true;
      }
    }
  }

  /// A global fence is several operations, of which the last speaks for all.
  [[nodiscard]] bool is_part_of_next(const Graph::Thread& thread, OperationId id) const {
    const auto next = std::ranges::upper_bound(thread.operations, id);
    return next != thread.operations.end() &&
           graph_.operation(*next).tag == graph_.operation(id).tag &&
           transcript_.entry(*next).function == transcript_.entry(id).function;
  }

  [[nodiscard]] bool awaits_told(OperationId wait) const {
    return std::ranges::any_of(
        graph_.links(events_of(graph_, wait).front()), [&](const model::Link& link) {
          return link.rule == Rule::kCompletion && plot_.told[graph_.event(link.first).operation];
        });
  }

  const Transcript& transcript_;
  const Graph& graph_;
  Plot& plot_;
  std::set<model::Location> locations_;
};

}  // namespace

EventId write_missed_by(const Graph& graph, const Event& read) {
  if (!read.is_shared()) return kNone;
  const EventId write = graph.write_after(read.location, read.source);
  return write == kNone || graph.event(write).operation == read.operation ? kNone : write;
}

Plot find_plot(const Transcript& transcript) {
  const Graph& graph = transcript.graph();
  const auto count = static_cast<OperationId>(graph.operations().size());
  Plot plot;
  if (graph.operations().back().op == Op::kFail) plot.failure = count - 1;
  plot.past = plot.failure ? past_of(graph, *plot.failure) : std::vector<bool>(count, true);
  plot.cycle = find_cycle(transcript, plot.past);
  plot.reordering = find_reordering(transcript, plot.cycle);
  plot.crucial = plot.told = std::vector<bool>(count);
  for (const model::Edge& edge : plot.cycle) {
    plot.crucial[graph.event(event_at(edge.from)).operation] = true;
  }
  Casting(transcript, plot).cast();
  return plot;
}

}  // namespace farside::checker
