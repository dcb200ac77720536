#include <fmt/core.h>

#include <map>
#include <set>

#include "check/native/story/steps.hpp"
#include "report/naming.hpp"

namespace farside::checker {

using model::Event;
using model::EventId;
using model::Kind;
using model::kNone;
using model::Op;
using model::Operation;
using model::OperationId;

namespace {

class Narrator {
 public:
  Narrator(const Transcript& transcript, const Plot& plot)
      : words_(transcript),
        graph_(transcript.graph()),
        plot_(plot),
        begun_(graph_.threads().size()) {}

  std::vector<StoryStep> tell() && {
    for (const model::Point point : words_.order()) {
      const EventId id = model::event_at(point);
      const Event& event = graph_.event(id);
      begin_up_to(event);
      if (point == event.effect() && is_told(event)) gather(id);
      ++now_;
    }
    tell_gathered();
    return std::move(steps_);
  }

 private:
  [[nodiscard]] bool is_told(const Event& event) const {
    if (!event.is_shared()) return false;
    if (plot_.told[event.operation]) return true;
    // Of a call's insides, only a write that overtakes.
    return plot_.reordering && &graph_.event(plot_.reordering->second) == &event &&
           event.kind == Kind::kNicRemoteWrite;
  }

  /// The graph has no point for posting. It happens in program order, as late as it can.
  void begin_up_to(const Event& event) {
    const std::vector<OperationId>& all = graph_.threads()[event.thread].operations;
    for (std::size_t& next = begun_[event.thread];
         next < all.size() && all[next] <= event.operation; ++next) {
      const OperationId id = all[next];
      // A call whose last operation is told returns only after that has taken effect.
      if (next > 0 && plot_.told[all[next - 1]]) leave_calls(all[next - 1], id);
      if (plot_.past[id]) enter_calls(id, next > 0 ? all[next - 1] : kNone);
      if (plot_.told[id]) begin(id);
      if (words_.entry(id).in_await && (words_.is_internal(id) || words_.is_laid_open())) {
        blocking_.insert({words_.visit(id), words_.part(id)});
      }
      if (!plot_.told[id] && next + 1 < all.size()) leave_calls(id, all[next + 1]);
    }
  }

  void enter_calls(OperationId id, OperationId previous) {
    for (const auto scope : {&Transcript::visit, &Transcript::part}) {
      const Journal::Visit* call = (words_.*scope)(id);
      if (call != nullptr && (previous == kNone || (words_.*scope)(previous) != call))
        enter(id, *call);
    }
  }

  void leave_calls(OperationId id, OperationId next) {
    for (const auto scope : {&Transcript::part, &Transcript::visit}) {
      const Journal::Visit* call = (words_.*scope)(id);
      if (plot_.past[id] && call != nullptr && (words_.*scope)(next) != call) leave(id, *call);
    }
  }

  void enter(OperationId id, const Journal::Visit& visit) {
    add(id, fmt::format("{} calls {} ({})", who(id), call_text(visit), line_text(visit.where)));
    entered_[&visit] = steps_.size();
  }

  /// Worth a step only if the call waits or has a result, and something has happened since.
  void leave(OperationId id, const Journal::Visit& visit) {
    tell_gathered();
    const std::string result = visit.result ? " " + number(*visit.result) : "";
    if (entered_[&visit] != steps_.size()) {
      if (blocking_.contains(&visit) || visit.result) {
        add(id, fmt::format("{}'s {} returns{}", who(id), call_text(visit), result));
      }
    } else if (visit.result) {
      steps_.back().text += ", which returns" + result;
    }
  }

  /// What the CPU does. Accesses to memory are told when they take effect.
  void begin(OperationId id) {
    const Operation& operation = graph_.operation(id);
    const std::string_view function = words_.entry(id).function;
    if (operation.op == Op::kStore) {
      add_at_line(id, fmt::format("{} stores {}", who(id),
                                  words_.values(range(operation.first, operation.size))));
    } else if (operation.op == Op::kPut) {
      add_at_line(id, fmt::format("{} {}", who(id), put_text(operation)));
    } else if (operation.op == Op::kGet || operation.op == Op::kAtomic) {
      const Event& result = graph_.event(operation.first_result());
      if (result.location == kNone) return;  // the thread waits there, so one step says it all
      add_at_line(
          id, fmt::format("{} posts a {} of {} into {}", who(id), words_.noun(id),
                          extent(operation.first, operation.reads), words_.name(result.location)));
    } else if (function.ends_with("_fence")) {
      add_at_line(id, fmt::format("{} passes a {}", who(id), function));
    } else if (operation.op == Op::kWait) {
      add_at_line(id, fmt::format("{}'s {} returns", who(id), function),
                  still_on_its_way(operation));
    } else if (operation.op == Op::kSpawn) {
      add_at_line(id, fmt::format("{} starts {}", who(id), words_.who(operation.argument)));
    } else if (operation.op == Op::kChoose &&
               graph_.event(operation.first).value + 1 == operation.argument) {
      add_at_line(id, fmt::format("{} finds that its work is not done yet", who(id)));
    }
  }

  [[nodiscard]] std::string put_text(const Operation& put) const {
    const Event& source = graph_.event(put.first);
    const std::string target = extent(put.first_write(), put.writes);
    if (source.location != kNone) {
      return fmt::format("posts a put from {} to {}", words_.name(source.location), target);
    }
    if (put.writes > 1) return "puts " + target;
    return fmt::format("puts {} to {}", number(graph_.event(put.first_write()).value), target);
  }

  [[nodiscard]] std::string extent(EventId first, std::uint32_t count) const {
    std::string start = words_.full_name(graph_.event(first).location);
    if (count == 1) return start;
    const Event& last = graph_.event(first + count - 1);
    return fmt::format("{} bytes at {}", last.offset + last.size, start);
  }

  [[nodiscard]] std::string still_on_its_way(const Operation& wait) const {
    for (const model::Link& link : graph_.links(graph_.event(wait.first))) {
      if (link.rule != model::Rule::kCompletion) continue;
      for (const EventId id : range(link.first, link.count)) {
        if (words_.time_of(id) > now_) return ": the put has left, but has not landed";
      }
    }
    return {};
  }

  /// Words of one operation that take effect in a row make one step.
  void gather(EventId id) {
    const Event& event = graph_.event(id);
    if (!gathered_.empty() && (graph_.event(gathered_.front()).operation != event.operation ||
                               graph_.event(gathered_.front()).kind != event.kind)) {
      tell_gathered();
    }
    gathered_.push_back(id);
  }

  void tell_gathered() {
    if (gathered_.empty()) return;
    const std::vector<EventId> events = std::exchange(gathered_, {});
    if (is_read(graph_.event(events.front()).kind)) {
      tell_read(events);
    } else {
      tell_write(events);
    }
  }

  void tell_read(std::span<const EventId> events) {
    const Event& event = graph_.event(events.front());
    const OperationId id = event.operation;
    const Operation& operation = graph_.operation(id);
    const std::string values = words_.values(events);
    std::string text;
    if (event.kind == Kind::kLocalRead) {
      const bool awaits = words_.entry(id).in_await;
      text = fmt::format("{}{} {}", who(id), awaits ? "'s await sees" : " loads", values);
    } else if (event.kind == Kind::kUpdateRead) {
      const Word old = graph_.value_read(operation);
      text = operation.update.writes(old)
                 ? fmt::format("{} changes {} from {} to {} on the CPU", whose(id),
                               words_.name(event.location), number(old),
                               number(operation.update.apply(old)))
                 : fmt::format("{} fails on {}", whose(id), values);
    } else if (event.kind == Kind::kNicLocalRead) {
      text = fmt::format("the NIC reads {} for {}", values, whose(id));
    } else if (words_.entry(id).function == "read") {
      text = fmt::format("{} reads {} on rank {}", who(id), values, operation.peer);
    } else {
      text = fmt::format("{} reads {} on rank {}", whose(id), values, operation.peer);
    }
    add_at_line(id, text, missed_by(events));
  }

  void tell_write(std::span<const EventId> events) {
    const Event& event = graph_.event(events.front());
    const OperationId id = event.operation;
    const Operation& operation = graph_.operation(id);
    const bool at_once = !steps_.empty() && steps_.back().operation == id;
    const std::string values = words_.values(events);
    if (words_.is_internal(id)) {
      add(id, fmt::format("{} takes effect on rank {}", whose(id), operation.peer));
    } else if (event.kind == Kind::kLocalWrite) {
      if (!at_once)
        add_at_line(id, fmt::format("{} of {} leaves the store buffer", whose(id), values));
    } else if (event.kind == Kind::kNicLocalWrite) {
      add_at_line(id, fmt::format("the result of {} arrives", whose(id)), ": " + values);
    } else if (events.size() < operation.writes) {
      add_at_line(id, fmt::format("part of {} lands", whose(id)), ": " + values);
    } else if (at_once && operation.op == Op::kAtomic) {
      steps_.back().text += ", and writes " + number(event.value);
    } else if (at_once && operation.writes == 1) {
      steps_.back().text +=
          graph_.event(operation.first).is_shared() ? ", and the put lands" : ", and it lands";
    } else {
      add_at_line(id, fmt::format("{} lands", whose(id)),
                  fmt::format(": {} on rank {}", values, operation.peer));
    }
  }

  /// Points out a write that is under way, and that a read does not see.
  [[nodiscard]] std::string missed_by(std::span<const EventId> reads) const {
    for (const EventId read : reads) {
      const EventId id = write_missed_by(graph_, graph_.event(read));
      if (id == kNone) continue;
      const Event& write = graph_.event(id);
      const auto is_of_write = [&](const StoryStep& step) {
        return step.operation == write.operation;
      };
      if (!is_delayed(write.kind) || std::ranges::none_of(steps_, is_of_write)) continue;
      return fmt::format(
          ": {} {}", whose(write.operation),
          write.kind == Kind::kLocalWrite ? "is still in its store buffer" : "has not landed yet");
    }
    return {};
  }

  void add_at_line(OperationId id, const std::string& text, const std::string& remark = {}) {
    add(id, fmt::format("{} ({}){}", text, words_.line(id), remark));
  }

  void add(OperationId id, std::string text) {
    tell_gathered();
    const Operation& operation = graph_.operation(id);
    // The steps of one operation are not the turns of a loop.
    const std::uint64_t key = mix(mix(operation.thread, operation.tag), steps_of_[id]++);
    steps_.push_back({id, std::move(text), key, plot_.crucial[id]});
  }

  [[nodiscard]] std::string who(OperationId id) const {
    return words_.who(graph_.operation(id).thread);
  }
  [[nodiscard]] std::string whose(OperationId id) const {
    return who(id) + "'s " + words_.noun(id);
  }

  static std::vector<EventId> range(EventId first, std::uint32_t count) {
    std::vector<EventId> ids(count);
    for (EventId& id : ids) id = first++;
    return ids;
  }

  const Transcript& words_;
  const model::Graph& graph_;
  const Plot& plot_;
  std::size_t now_ = 0;
  std::vector<std::size_t> begun_;  ///< By thread: how many of its operations the CPU has begun.
  std::map<const Journal::Visit*, std::size_t> entered_;  ///< The number of steps at the time.
  std::set<const Journal::Visit*> blocking_;
  std::map<OperationId, std::size_t> steps_of_;
  std::vector<EventId> gathered_;
  std::vector<StoryStep> steps_;
};

}  // namespace

std::vector<StoryStep> narrate(const Transcript& transcript, const Plot& plot) {
  return Narrator(transcript, plot).tell();
}

}  // namespace farside::checker
