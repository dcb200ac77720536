#include "check/native/story/illustrate.hpp"

#include <fmt/core.h>

#include <set>

namespace farside::checker {

using model::Event;
using model::EventId;
using model::Op;
using model::Operation;
using model::OperationId;

namespace {

/// Of a longer transfer, only the words on the cycle are drawn as well.
constexpr std::uint32_t kWordsDrawn = 2;

class NativeNaming final : public Naming {
 public:
  NativeNaming(const Transcript& transcript, const Plot& plot, std::span<const StoryStep> steps)
      : words_(transcript) {
    std::set<const Journal::Visit*> visits;
    for (const model::Edge& edge : plot.cycle) {
      visits.insert(words_.visit(words_.graph().event(model::event_at(edge.from)).operation));
    }
    for (const StoryStep& step : steps) {
      if (step.operation == model::kNone) continue;
      if (plot.told[step.operation]) {
        show(step.operation);
      } else if (words_.is_internal(step.operation) &&
                 visits.insert(words_.visit(step.operation)).second) {
        shown_.insert(words_.graph().operation(step.operation).first);
      }
    }
    for (const Operation& operation : words_.graph().operations()) {
      if (operation.op == (plot.failure ? Op::kFail : Op::kBlock)) shown_.insert(operation.first);
    }
  }

  [[nodiscard]] std::string thread(model::ThreadId thread) const override {
    return words_.who(thread);
  }
  [[nodiscard]] std::string column(model::ThreadId thread) const override {
    return words_.who(thread);
  }
  [[nodiscard]] bool shows_first_values() const override { return false; }  // all are 0
  [[nodiscard]] Rank node(model::ThreadId thread) const override {
    return words_.program().rank_of(thread);
  }
  [[nodiscard]] std::string location(model::Location location) const override {
    return words_.name(location);
  }

  [[nodiscard]] std::string instruction(const Operation& operation) const override {
    const OperationId id = words_.graph().event(operation.first).operation;
    if (operation.op == Op::kFail) return words_.line(id);
    return fmt::format("{} ({})", words_.noun(id), words_.line(id));
  }

  [[nodiscard]] std::string event(const model::Graph& graph, EventId id) const override {
    const Event& event = graph.event(id);
    const Operation& operation = graph.operation_of(id);
    if (operation.op == Op::kFail) return "fails";
    if (operation.op == Op::kBlock) return "waits for ever";
    if (operation.op == Op::kChoose) return "not done yet";
    if (words_.is_internal(event.operation)) {
      if (shown_.contains(id)) return "called";
      return is_read(event.kind) ? "sees a signal" : "sends a signal";
    }
    std::string text = Naming::event(graph, id);
    const std::string node = fmt::format(" node {}", operation.peer);
    if (text.ends_with(node)) text.replace(text.size() - node.size(), 5, " rank");
    return text;
  }

  [[nodiscard]] bool shows(const model::Graph& /*graph*/, EventId id) const override {
    return shown_.contains(id);
  }

 private:
  void show(OperationId id) {
    const Operation& operation = words_.graph().operation(id);
    for (EventId event = operation.first; event < operation.end(); ++event) {
      if (words_.graph().event(event).offset < kWordsDrawn * sizeof(Word) &&
          Naming::shows(words_.graph(), event)) {
        shown_.insert(event);
      }
    }
  }

  const Transcript& words_;
  std::set<EventId> shown_;
};

}  // namespace

std::string illustrate(const Transcript& transcript, const Plot& plot,
                       std::span<const StoryStep> steps, Caption caption) {
  return draw(transcript.graph(), NativeNaming(transcript, plot, steps), std::move(caption),
              plot.cycle);
}

}  // namespace farside::checker
