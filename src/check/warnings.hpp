#pragma once

#include <set>
#include <tuple>

#include "check/catalog.hpp"
#include "model/graph.hpp"

namespace farside::checker {

/// Finds the races that `Warning` names. It looks for their harm, such as a write that lands inside
/// a remote atomic: if two accesses can race, some execution shows that. So it never cries wolf.
class Warnings {
 public:
  explicit Warnings(const Catalog& catalog) : catalog_(catalog) {}

  void find(const model::Graph& graph, std::set<Warning>& warnings);

 private:
  void look_at_read(model::EventId id);
  void look_at_atomic(model::EventId id);
  void warn(Warning::Kind kind, model::EventId first, model::EventId second);

  const Catalog& catalog_;
  std::set<std::tuple<Warning::Kind, std::uint32_t, std::uint32_t>> seen_;
  const model::Graph* graph_ = nullptr;
  std::set<Warning>* warnings_ = nullptr;
};

}  // namespace farside::checker
