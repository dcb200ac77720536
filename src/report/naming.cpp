#include "report/naming.hpp"

#include <fmt/core.h>

namespace farside::report {

using model::Kind;
using model::Op;

std::string number(Word value) { return std::to_string(static_cast<std::int64_t>(value)); }

std::string Naming::column(model::ThreadId id) const {
  return fmt::format("{} on node {}", thread(id), node(id));
}

std::string Naming::event(const model::Graph& graph, model::EventId id) const {
  const model::Event& event = graph.event(id);
  const model::Operation& operation = graph.operation_of(id);
  const bool is_fresh = event.location == model::kNone;
  const std::string where = is_fresh ? "a temporary" : location(event.location);
  const std::string access = fmt::format("{} = {}", where, number(event.value));
  switch (event.kind) {
    case Kind::kLocalRead:
      return "load " + access;
    case Kind::kLocalWrite:
      return "store " + access;
    case Kind::kUpdateRead:
    case Kind::kUpdateWrite: {
      const Word old = graph.value_read(operation);
      if (!operation.update.writes(old)) return fmt::format("find {} = {}", where, number(old));
      return fmt::format("change {} from {} to {}", where, number(old),
                         number(operation.update.apply(old)));
    }
    case Kind::kNicLocalRead:
      return is_fresh ? "NIC takes the value " + number(event.value) : "NIC reads " + access;
    case Kind::kNicLocalWrite:
      return is_fresh ? "NIC has the answer" : "NIC writes " + access;
    case Kind::kNicRemoteRead:
    case Kind::kNicAtomicRead:
      return is_fresh ? fmt::format("NIC reaches node {}", operation.peer)
                      : fmt::format("NIC reads {} on node {}", access, operation.peer);
    case Kind::kNicRemoteWrite:
    case Kind::kNicAtomicWrite:
      return event.skipped ? "NIC writes nothing"
                           : fmt::format("NIC writes {} on node {}", access, operation.peer);
    case Kind::kNicFence:
      return fmt::format("NIC fence to node {}", operation.peer);
    case Kind::kChoice:
      return "choose " + number(event.value);
    case Kind::kFence:
      if (operation.op == Op::kSpawn) return "start " + thread(operation.argument);
      return operation.op == Op::kEnd ? "end" : "memory fence";
    case Kind::kWait:
      if (operation.op == Op::kJoin) return "join " + thread(operation.argument);
      return operation.op == Op::kWait ? "wait ends" : "stop";
  }
  return {};
}

bool Naming::shows(const model::Graph& graph, model::EventId id) const {
  const model::Event& event = graph.event(id);
  const bool is_local_nic = event.kind == Kind::kNicLocalRead || event.kind == Kind::kNicLocalWrite;
  return event.placed && !event.skipped && graph.operation_of(id).op != Op::kEnd &&
         !(is_local_nic && event.location == model::kNone);
}

}  // namespace farside::report
