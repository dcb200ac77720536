#include "check/native/inspect.hpp"

#include "check/native/virtual_lane.hpp"

namespace farside::checker {

Moment Moment::now() {
  auto& lane = static_cast<VirtualLane&>(*core::current_lane);
  const Moment moment{static_cast<model::ThreadId>(lane.owner & ~core::kSimulated),
                      lane.strand().issued()};
  lane.strand().issue(model::Op::kWait, "moment");
  return moment;
}

model::Point Moment::point_in(const model::Graph& graph) const {
  return graph.event(graph.operation(graph.threads()[thread].operations[ordinal]).first).issue;
}

}  // namespace farside::checker
