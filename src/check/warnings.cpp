#include "check/warnings.hpp"

#include <fmt/core.h>

namespace farside::checker {

using model::Event;
using model::EventId;
using model::Kind;

void Warnings::find(const model::Graph& graph, std::set<Warning>& warnings) {
  graph_ = &graph;
  warnings_ = &warnings;
  for (EventId id = 0; id < graph.events().size(); ++id) {
    const Event& event = graph.event(id);
    if (!event.placed || !event.is_shared()) continue;
    if (event.kind <= Kind::kNicLocalRead) look_at_read(id);
    if (event.kind == Kind::kNicAtomicWrite) look_at_atomic(id);
  }
}

/// A read of this node's own memory, by the CPU or for a put.
void Warnings::look_at_read(EventId id) {
  const Event& read = graph_->event(id);
  if (read.kind == Kind::kNicLocalRead && read.source != model::kInitial && read.source > id &&
      graph_->event(read.source).thread == read.thread) {
    warn(Warning::Kind::kSourceOverwritten, id, read.source);
  }
  if (!graph_->may_have_open_orders()) return;
  for (EventId missed = graph_->write_after(read.location, read.source); missed != model::kNone;
       missed = graph_->event(missed).next) {
    const Event& write = graph_->event(missed);
    if (write.kind == Kind::kNicLocalWrite && write.thread == read.thread && missed < id) {
      warn(Warning::Kind::kResultReadEarly, missed, id);
    }
  }
}

void Warnings::look_at_atomic(EventId id) {
  const EventId read_from = graph_->event(id - graph_->operation_of(id).reads).source;
  for (EventId lost = graph_->event(id).source; lost != read_from;
       lost = graph_->event(lost).source) {
    const bool by_cpu = graph_->event(lost).kind <= Kind::kLocalWrite;
    warn(by_cpu ? Warning::Kind::kCpuRacesAtomic : Warning::Kind::kPutRacesAtomic, id, lost);
  }
}

void Warnings::warn(Warning::Kind kind, EventId first, EventId second) {
  // Facts are not the program's memory, and no remedy applies to them.
  const Locations& locations = catalog_.locations;
  const Locations::Allocation* allocation =
      locations.find(locations.address_of(graph_->event(first).location));
  if (allocation != nullptr && allocation->is_fact) return;
  const std::uint32_t first_site = graph_->operation_of(first).tag;
  const std::uint32_t second_site = graph_->operation_of(second).tag;
  if (!seen_.emplace(kind, first_site, second_site).second) return;

  constexpr std::array<std::string_view, 4> kMessages = {
      "the put at {} may read its source after {} has overwritten it; wait for the put first",
      "the result of {} may not have arrived when {} reads it; wait for it first",
      "the remote atomic at {} races with the CPU's write at {}, which it can erase; go through "
      "the NIC there too",
      "the remote atomic at {} races with the NIC's plain write at {}, which it can erase; write "
      "with a compare-swap there"};
  Warning warning{kind, catalog_.sites.lines(first_site), catalog_.sites.lines(second_site)};
  warning.message = fmt::format(fmt::runtime(kMessages.at(static_cast<std::size_t>(kind))),
                                warning.first_line, warning.second_line);
  warnings_->insert(std::move(warning));
}

}  // namespace farside::checker
