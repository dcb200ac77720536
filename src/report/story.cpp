#include "report/story.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/edges.hpp"

namespace farside::report {
namespace {

using model::Event;
using model::EventId;
using model::Kind;
using model::Op;
using model::Operation;

class Story {
 public:
  Story(const model::Graph& graph, const Naming& naming)
      : graph_(graph), naming_(naming), started_(graph.threads().size()) {}

  std::vector<std::string> tell(std::span<const model::Point> order) && {
    for (std::size_t index = 0; index < order.size(); ++index) {
      const EventId id = model::event_at(order[index]);
      const Event& event = graph_.event(id);
      post_up_to(event);
      if (!naming_.shows(graph_, id)) continue;
      if (!is_delayed(event.kind)) {
        steps_.push_back(happens(id));
      } else if (model::is_effect(order[index])) {
        std::erase(in_flight_, id);
        steps_.push_back(takes_effect(event));
      } else if (index + 1 < order.size() && order[index + 1] == event.effect()) {
        steps_.push_back(is_issued(event, true));
        ++index;
      } else {
        in_flight_.push_back(id);
        steps_.push_back(is_issued(event, false));
      }
    }
    return std::move(steps_);
  }

 private:
  /// The graph has no point for posting. It happens in program order, as late as it can.
  void post_up_to(const Event& event) {
    const std::vector<model::OperationId>& all = graph_.threads()[event.thread].operations;
    for (std::size_t& next = started_[event.thread];
         next < all.size() && all[next] <= event.operation; ++next) {
      const Operation& operation = graph_.operation(all[next]);
      if (!is_nic(operation.op) || !is_shown(operation)) continue;
      steps_.push_back(fmt::format("{} posts {} to its NIC.", who(event), quoted(operation)));
    }
  }

  [[nodiscard]] std::string happens(EventId id) const {
    const Event& event = graph_.event(id);
    const Operation& operation = graph_.operation_of(id);
    switch (event.kind) {
      case Kind::kLocalRead:
        if (std::ranges::count(in_flight_, event.source) > 0) {
          return fmt::format("{} loads {} from its own store buffer, for {}.", who(event),
                             access(event), quoted(operation));
        }
        return fmt::format("{} loads {} for {}{}.", who(event), access(event), quoted(operation),
                           missed(event));
      case Kind::kUpdateRead:
        return fmt::format("{} runs {}: it reads {}{} and {}.", who(event), quoted(operation),
                           access(event), missed(event),
                           graph_.will_write(operation.first_write())
                               ? "in the same step " +
                                     access(graph_.event(operation.first_write())) +
                                     " reaches memory"
                               : "writes nothing");
      case Kind::kNicLocalRead:
        return fmt::format("{}'s NIC reads {}, the source of {}{}.", who(event), access(event),
                           quoted(operation), missed(event));
      case Kind::kNicRemoteRead:
      case Kind::kNicAtomicRead:
        if (event.location == model::kNone) {
          return fmt::format("{} reaches node {}, where {}'s earlier writes have all landed.",
                             owned(event), operation.peer, who(event));
        }
        return fmt::format("{} reads {} on node {}{}.", owned(event), access(event), operation.peer,
                           missed(event));
      case Kind::kNicFence:
        return owned(event) + " is over: what came before it has been answered.";
      default:
        return passes(id);
    }
  }

  [[nodiscard]] std::string passes(EventId id) const {
    const Event& event = graph_.event(id);
    switch (graph_.operation_of(id).op) {
      case Op::kFence:
        return owned(event) + " returns: its store buffer is empty.";
      case Op::kWait:
        return owned(event) + " returns.";
      default:
        return fmt::format("{}: {}.", who(event), naming_.event(graph_, id));
    }
  }

  [[nodiscard]] std::string is_issued(const Event& write, bool at_once) const {
    const Rank peer = graph_.operation(write.operation).peer;
    const std::string fate = at_once ? ", and " + access(write) + " reaches memory."
                                     : ", but " + access(write) + " has not landed yet.";
    switch (write.kind) {
      case Kind::kLocalWrite:
        return fmt::format("{} stores {}, which {}.", who(write), access(write),
                           at_once ? "reaches memory at once" : "waits in its store buffer");
      case Kind::kNicRemoteWrite:
        return fmt::format("Node {} acknowledges {}{}", peer, owned(write), fate);
      case Kind::kNicAtomicWrite:
        return fmt::format("Node {} computes the new value for {}{}", peer, owned(write), fate);
      default:
        return fmt::format("The result of {} comes back{}", owned(write), fate);
    }
  }

  [[nodiscard]] std::string takes_effect(const Event& write) const {
    if (write.kind == Kind::kLocalWrite) {
      return fmt::format("{} leaves {}'s store buffer and reaches memory.", access(write),
                         who(write));
    }
    return fmt::format("The {} of {} lands: {} reaches memory.",
                       write.kind == Kind::kNicLocalWrite ? "result" : "write", owned(write),
                       access(write));
  }

  /// Points out a write that is under way, and that a read does not see.
  [[nodiscard]] std::string missed(const Event& read) const {
    for (const EventId id : in_flight_) {
      const Event& write = graph_.event(id);
      if (write.location != read.location) continue;
      return fmt::format(" ({}'s {} {})", who(write), number(write.value),
                         write.kind == Kind::kLocalWrite ? "is still in its store buffer"
                                                         : "has still not landed");
    }
    return {};
  }

  [[nodiscard]] bool is_shown(const Operation& operation) const {
    for (EventId id = operation.first; id < operation.end(); ++id) {
      if (naming_.shows(graph_, id)) return true;
    }
    return false;
  }

  [[nodiscard]] std::string who(const Event& event) const { return naming_.thread(event.thread); }
  [[nodiscard]] std::string quoted(const Operation& operation) const {
    return "`" + naming_.instruction(operation) + "`";
  }
  [[nodiscard]] std::string owned(const Event& event) const {
    return who(event) + "'s " + quoted(graph_.operation(event.operation));
  }
  [[nodiscard]] std::string access(const Event& event) const {
    return (event.location == model::kNone ? "a temporary" : naming_.location(event.location)) +
           " = " + number(event.value);
  }

  const model::Graph& graph_;
  const Naming& naming_;
  std::vector<std::size_t> started_;  ///< By thread: how many of its operations the CPU has begun.
  std::vector<EventId> in_flight_;    ///< Writes between their issue and their effect.
  std::vector<std::string> steps_;
};

}  // namespace

std::vector<std::string> tell_steps(const model::Graph& graph, std::span<const model::Point> order,
                                    const Naming& naming) {
  return Story(graph, naming).tell(order);
}

}  // namespace farside::report
