// From an instruction to its events, and to the edges of rules 2 (program order) and 6
// (completion). Each event is linked only to the nearest events that it follows; the rest is
// transitivity.

#include <algorithm>

#include "model/graph.hpp"

namespace farside::model {

class Graph::Declaration {
 public:
  Declaration(Graph& graph, ThreadId thread, const Instruction& instruction)
      : graph_(graph), instruction_(instruction), thread_(thread), before_(frontier_before()) {}

  void run() {
    const auto first = static_cast<EventId>(graph_.events_.size());
    add_events(first);
    graph_.append({.op = instruction_.op,
                   .attempt = instruction_.attempt,
                   .peer = instruction_.peer,
                   .argument = instruction_.argument,
                   .tag = instruction_.tag,
                   .update = instruction_.update,
                   .thread = thread_,
                   .ordinal = length(),
                   .first = first,
                   .reads = static_cast<std::uint32_t>(instruction_.reads.size()),
                   .writes = static_cast<std::uint32_t>(instruction_.writes.size()),
                   .size = static_cast<std::uint32_t>(graph_.events_.size()) - first,
                   .frontier = frontier_after()});
  }

 private:
  enum class Order : std::uint8_t { kIssues, kEffects };

  void add_events(EventId first) {
    switch (instruction_.op) {
      case Op::kLoad:  // may pass earlier stores
        return add(Kind::kLocalRead, instruction_.reads, [&] { after_cpu(); });
      case Op::kStore:
        return add(Kind::kLocalWrite, instruction_.writes, [&] { after_cpu_and_stores(); });
      case Op::kUpdate:
        add(Kind::kUpdateRead, instruction_.reads, [&] { after_cpu_and_stores(); });
        add(Kind::kUpdateWrite, instruction_.writes, [&] { after_own_reads(first); });
        return share_point(first);
      case Op::kFence:
      case Op::kSpawn:
      case Op::kEnd:
        return add(Kind::kFence, [&] { after_cpu_and_stores(); });
      case Op::kWait:  // may pass earlier stores too
        return add(Kind::kWait, [&] { after_cpu(), after_completions(); });
      case Op::kJoin:
        return add(Kind::kWait, [&] {
          after_cpu(), link(graph_.last_operation(instruction_.argument)->first, 1);
        });
      case Op::kBlock:
      case Op::kFail:
        return add(Kind::kWait, [&] { after_cpu(); });
      case Op::kChoose:
        return add(Kind::kChoice, [&] { after_cpu(); });
      case Op::kPut:
        add(Kind::kNicLocalRead, instruction_.reads, [&] { start_on_queue_pair(); });
        return add(Kind::kNicRemoteWrite, instruction_.writes, [&] {
          after_own_reads(first), after_remote_writes(Order::kIssues);
          after_remote_writes(Order::kEffects);
        });
      case Op::kGet:
        add(Kind::kNicRemoteRead, instruction_.reads, [&] { start_remote_read(); });
        return add_results([&] { after_own_reads(first); });
      case Op::kAtomic: {
        add(Kind::kNicAtomicRead, instruction_.reads, [&] { start_remote_read(); });
        const auto write = static_cast<EventId>(graph_.events_.size());
        add(Kind::kNicAtomicWrite, instruction_.writes, [&] { after_own_reads(first); });
        return add_results([&] { link(write, 1); });  // its issue: the result may arrive first
      }
      case Op::kRemoteFence:  // after the issue of all before it, and the effect of none
        return add(Kind::kNicFence, [&] {
          start_on_queue_pair(), after_remote_writes(Order::kIssues);
          after_local_writes(Order::kIssues);
        });
    }
  }

  // The edges into the newest event.

  void link(EventId first, std::uint32_t count, Order order = Order::kIssues) {
    const bool effects = order == Order::kEffects;
    graph_.links_.push_back({first, count, Rule::kProgramOrder, effects, effects});
  }

  void after_cpu() {
    if (before_.cpu != kNone) return link(earlier(before_.cpu).end() - 1, 1);
    if (const EventId spawn = graph_.threads_[thread_].spawn; spawn != kNone) link(spawn, 1);
  }

  void after_cpu_and_stores() {
    after_cpu();
    if (before_.store != kNone) link(earlier(before_.store).first, 1, Order::kEffects);
  }

  /// An nlR or an nF comes before every later event of its queue pair.
  void start_on_queue_pair() {
    after_cpu_and_stores();
    if (before_.gate == kNone) return;
    const Operation& gate = earlier(before_.gate);
    link(gate.first, gate.op == Op::kPut ? gate.reads : 1);
  }

  void start_remote_read() { start_on_queue_pair(), after_remote_writes(Order::kEffects); }

  void after_remote_writes(Order order) {
    if (before_.remote_write == kNone) return;
    const Operation& previous = earlier(before_.remote_write);
    link(previous.first_write(), previous.writes, order);
  }

  void after_local_writes(Order order) {
    if (before_.local_write == kNone) return;
    const Operation& previous = earlier(before_.local_write);
    link(previous.first_result(), previous.end() - previous.first_result(), order);
  }

  /// The reads whose bytes it writes. Other words of the same operation are not ordered with it.
  void after_own_reads(EventId first) {
    const Event& write = graph_.events_.back();
    const std::span<const Access> reads = instruction_.reads;
    const auto from = std::ranges::partition_point(
        reads, [&](const Access& read) { return read.offset + read.size <= write.offset; });
    const auto to = std::ranges::partition_point(
        reads, [&](const Access& read) { return read.offset < write.offset + write.size; });
    link(first + static_cast<EventId>(from - reads.begin()), static_cast<std::uint32_t>(to - from));
  }

  /// A put is complete once it is issued; a get or an atomic, once its result has taken effect.
  void after_completions() {
    for (const std::uint32_t ordinal : instruction_.awaited) {
      const Operation& awaited = earlier(ordinal);
      const bool is_put = awaited.op == Op::kPut;
      const EventId first = is_put ? awaited.first_write() : awaited.first_result();
      graph_.links_.push_back({first, awaited.end() - first, Rule::kCompletion, !is_put, false});
    }
  }

  // Events.

  template <class Links>
  void add(Kind kind, std::span<const Access> accesses, Links add_links) {
    for (const Access& access : accesses) {
      const auto id = static_cast<EventId>(graph_.events_.size());
      const EventId lead = access.joined ? graph_.events_.back().lead : id;
      if (access.joined) {
        graph_.events_[lead].sharers = ++graph_.events_[lead].parts;
        graph_.may_have_parts_ = true;
      }
      if (access.location != kNone && access.location >= graph_.cells_.size()) {
        graph_.cells_.resize(access.location + 1);
      }
      graph_.events_.push_back({.given = access.value,
                                .location = access.location,
                                .operation = static_cast<OperationId>(graph_.operations_.size()),
                                .thread = thread_,
                                .offset = access.offset,
                                .issue = 2 * lead,
                                .lead = lead,
                                .first_link = static_cast<std::uint32_t>(graph_.links_.size()),
                                .kind = kind,
                                .size = access.size});
      add_links();
      graph_.events_.back().last_link = static_cast<std::uint32_t>(graph_.links_.size());
    }
  }

  template <class Links>
  void add(Kind kind, Links add_links) {
    const Access nothing;
    add(kind, {&nothing, 1}, add_links);
  }

  template <class Links>
  void add_results(Links add_links) {
    add(Kind::kNicLocalWrite, instruction_.results, [&] {
      add_links(), after_local_writes(Order::kIssues), after_local_writes(Order::kEffects);
    });
  }

  void share_point(EventId first) {
    const std::span<Event> update = std::span(graph_.events_).subspan(first);
    for (Event& event : update) event.issue = 2 * first;
    update.front().sharers = static_cast<std::uint8_t>(update.size());
  }

  // The thread so far.

  [[nodiscard]] const Operation& earlier(std::uint32_t ordinal) const {
    return graph_.operations_[graph_.threads_[thread_].operations[ordinal]];
  }

  [[nodiscard]] std::uint32_t length() const {
    return static_cast<std::uint32_t>(graph_.threads_[thread_].operations.size());
  }

  [[nodiscard]] Operation::Frontier frontier_before() const {
    if (length() == 0) return {};
    const Operation::Frontier& last = earlier(length() - 1).frontier;
    for (std::uint32_t ordinal = length(); is_nic(instruction_.op) && ordinal-- > 0;) {
      const Operation& operation = earlier(ordinal);
      if (!is_nic(operation.op) || operation.peer != instruction_.peer) continue;
      const Operation::Frontier& pair = operation.frontier;
      return {last.cpu, last.store, pair.gate, pair.remote_write, pair.local_write};
    }
    return {last.cpu, last.store};
  }

  [[nodiscard]] Operation::Frontier frontier_after() const {
    const Op op = instruction_.op;
    Operation::Frontier after = before_;
    if (!is_nic(op)) after.cpu = length();
    if (op == Op::kStore) after.store = length();
    if (op == Op::kFence || op == Op::kUpdate) after.store = kNone;  // they are out
    if (op == Op::kPut || op == Op::kRemoteFence) after.gate = length();
    if (op == Op::kPut || op == Op::kAtomic) after.remote_write = length();
    if (op == Op::kGet || op == Op::kAtomic) after.local_write = length();
    return after;
  }

  Graph& graph_;
  const Instruction& instruction_;
  ThreadId thread_;
  Operation::Frontier before_;
};

OperationId Graph::declare(ThreadId thread, const Instruction& instruction) {
  Declaration(*this, thread, instruction).run();
  return static_cast<OperationId>(operations_.size() - 1);
}

}  // namespace farside::model
