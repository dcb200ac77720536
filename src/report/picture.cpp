#include "report/picture.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>

#include "report/picture_diagram.hpp"

namespace farside::report {
namespace {

/// Builds a diagram from a graph: a box for each event that is drawn, and an arrow for each edge.
class Drawing {
 public:
  Drawing(const Naming& naming, const std::vector<bool>& drawn, const model::Cycle& cycle)
      : graph_(naming.graph()),
        naming_(naming),
        drawn_(drawn),
        cycle_(cycle),
        cells_(drawn.size()) {}

  Diagram finish(Caption caption) && {
    diagram_.caption = std::move(caption);
    for (model::ThreadId thread = 0; thread < graph_.threads().size(); ++thread) {
      if (graph_.threads()[thread].exists) add_column(thread);
    }
    for (const model::Edge& edge : cycle_) add_edge(edge, true);
    for (const Diagram::Box& box : diagram_.boxes) {
      const auto [column, row] = box.cell;
      if (row > 0) add_arrow({{column, row - 1}, box.cell, Rule::kProgramOrder});
    }
    for (EventId id = 0; id < graph_.events().size(); ++id) {
      if (event_at(graph_.event(id).issue) == id) add_edges_into(graph_.event(id));
    }
    return std::move(diagram_);
  }

 private:
  [[nodiscard]] std::string label(EventId id) const {
    const Op op = graph_.operation_of(id).op;
    if (op == Op::kFail || op == Op::kBlock || !naming_.is_internal(graph_.event(id).operation)) {
      return naming_.event(id);
    }
    if (drawn_[id]) return "called";
    return is_read(graph_.event(id).kind) ? "sees a signal" : "sends a signal";
  }

  void add_column(model::ThreadId thread) {
    Diagram::Cell cell{static_cast<int>(diagram_.columns.size()), 0};
    std::size_t left_out = 0;
    for (const OperationId id : graph_.threads()[thread].operations) {
      const Operation& operation = graph_.operation(id);
      for (EventId event = operation.first; event < operation.end(); ++event) {
        const bool in_cycle = std::ranges::any_of(
            cycle_, [&](const model::Edge& edge) { return event_at(edge.from) == event; });
        const bool has_own_point = event_at(graph_.event(event).issue) == event;
        if (!in_cycle && !(has_own_point && drawn_[event])) continue;
        if (static_cast<std::size_t>(cell.row) * graph_.threads().size() >= kMaxPictureEvents) {
          ++left_out;
          continue;
        }
        diagram_.boxes.push_back(
            {cell, naming_.heading(id), label(event), is_nic(operation.op), in_cycle});
        cells_[event] = cell;
        ++cell.row;
      }
    }
    const std::string& name = naming_.thread(thread);
    const std::string node = naming_.node(naming_.trace().threads[thread].rank);
    diagram_.columns.push_back(name.ends_with(node) ? name : name + " on " + node);
    if (left_out > 0) {
      diagram_.caption.lines.push_back(
          fmt::format("The last {} events of {} are left out.", left_out, name));
    }
  }

  void add_edges_into(const Event& event) {
    for (model::Point point = event.issue; point <= event.effect(); ++point) {
      for_each_edge_into(graph_, point, [&](model::Point from, Rule rule) {
        const Event& before = graph_.event(event_at(from));
        const bool is_implied = rule == Rule::kProgramOrder ? before.thread == event.thread
                                                            : before.operation == event.operation;
        if (!is_implied) add_edge({from, point, rule}, false);
      });
    }
  }

  void add_edge(const model::Edge& edge, bool highlighted) {
    EventId first = event_at(edge.from);
    // The completion of a result that is not shown comes from the read behind it.
    if (!cells_[first] && edge.rule == Rule::kCompletion) first = graph_.operation_of(first).first;
    const std::optional<Diagram::Cell> from = cells_[first];
    const std::optional<Diagram::Cell> to = cells_[event_at(edge.to)];
    if (from && to && from != to) add_arrow({*from, *to, edge.rule, highlighted});
  }

  void add_arrow(const Diagram::Arrow& arrow) {
    const bool is_drawn = std::ranges::any_of(diagram_.arrows, [&](const Diagram::Arrow& other) {
      return other.from == arrow.from && other.to == arrow.to && other.rule == arrow.rule;
    });
    if (!is_drawn) diagram_.arrows.push_back(arrow);
  }

  const Graph& graph_;
  const Naming& naming_;
  const std::vector<bool>& drawn_;  ///< By event.
  const model::Cycle& cycle_;
  std::vector<std::optional<Diagram::Cell>> cells_;  ///< By event.
  Diagram diagram_;
};

}  // namespace

std::string draw(const Naming& naming, Caption caption, const model::Cycle& cycle) {
  const Graph& graph = naming.graph();
  std::vector<bool> drawn(graph.events().size());
  std::map<model::Location, Word> first_values;
  for (EventId id = 0; id < drawn.size(); ++id) {
    const Event& event = graph.event(id);
    drawn[id] = is_visible(graph, id);
    if (drawn[id] && is_read(event.kind) && event.is_shared()) {
      first_values.emplace(event.location, event.access_value);
    }
  }
  std::string line;
  for (const auto& [location, value] : first_values) {
    line += fmt::format("{} {} = {}", line.empty() ? "At first" : ",",
                        naming.trace().locations[location].name, number(value));
  }
  if (!line.empty()) caption.lines.insert(caption.lines.begin(), line + ".");
  return draw_part(naming, drawn, std::move(caption), cycle);
}

std::string draw_part(const Naming& naming, const std::vector<bool>& drawn, Caption caption,
                      const model::Cycle& cycle) {
  const Diagram diagram = Drawing(naming, drawn, cycle).finish(std::move(caption));
  return to_dot(diagram, lay_out(diagram));
}

}  // namespace farside::report
