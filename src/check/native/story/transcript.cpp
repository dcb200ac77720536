#include "check/native/story/transcript.hpp"

#include <fmt/core.h>

#include <set>

#include "model/consistency.hpp"
#include "report/naming.hpp"

namespace farside::checker {

using model::OperationId;

namespace {

constexpr std::size_t kMaxValuesListed = 3;

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

}  // namespace

std::string call_text(const Journal::Visit& visit) {
  std::string arguments;
  for (const Word argument : visit.arguments) {
    arguments += (arguments.empty() ? "" : ", ") + number(argument);
  }
  return fmt::format("{}.{}({})", visit.object, visit.method, arguments);
}

std::string line_text(Where where) { return std::string(base_name(place_text(where))); }

Transcript::Transcript(const model::Graph& graph, const NativeProgram& program,
                       const Journal& journal)
    : graph_(graph),
      program_(program),
      journal_(journal),
      entries_(graph.operations().size()),
      times_(2 * graph.events().size()) {
  for (model::ThreadId thread = 0; thread < graph.threads().size(); ++thread) {
    std::size_t place = 0;
    for (const OperationId id : graph.threads()[thread].operations) {
      entries_[id] = &journal.entries.at(thread).at(place++);
    }
  }
  model::Consistency consistency;
  consistency.holds(graph);
  order_.assign(consistency.order().begin(), consistency.order().end());
  for (std::size_t time = 0; time < order_.size(); ++time) times_[order_[time]] = time;
}

const Journal::Visit* Transcript::visit(OperationId id) const {
  const std::optional<std::size_t> index = entry(id).visit;
  return index ? &journal_.visits[*index] : nullptr;
}

const Journal::Visit* Transcript::part(OperationId id) const {
  const std::optional<std::size_t> index = entry(id).specified;
  if (!index || index == entry(id).visit) return nullptr;
  const Journal::Visit& call = journal_.visits[*index];
  return is_laid_open() || !is_in_library(call.where) ? &call : nullptr;
}

const Journal::Visit* Transcript::call(OperationId id) const {
  return part(id) != nullptr ? part(id) : visit(id);
}

bool Transcript::is_laid_open() const { return !program_.stage().abstraction.real_object.empty(); }

bool Transcript::is_internal(OperationId id) const {
  if (entry(id).function == "end" || entry(id).specified) return true;
  return is_laid_open() ? visit(id) == nullptr : is_in_library(entry(id).where);
}

std::string Transcript::who(model::ThreadId thread) const { return program_.title_of(thread); }

std::string Transcript::noun(OperationId id) const {
  if (is_internal(id) && visit(id) != nullptr) return call_text(*call(id));
  const bool is_remote_atomic = graph_.operation(id).op == model::Op::kAtomic;
  return fmt::format("{}{}", is_remote_atomic ? "remote " : "", entry(id).function);
}

std::string Transcript::line(OperationId id) const {
  return line_text(is_internal(id) && visit(id) != nullptr ? call(id)->where : entry(id).where);
}

std::string Transcript::full_name(model::Location location) const {
  const Memory& memory = program_.stage().memory;
  return memory.describe(memory.address_of(location));
}

std::string Transcript::name(model::Location location) const {
  const std::string full = full_name(location);
  return full.substr(0, full.rfind(" on rank "));
}

std::string Transcript::values(std::span<const model::EventId> events) const {
  std::string text;
  for (const model::EventId id : events.first(std::min(events.size(), kMaxValuesListed))) {
    const model::Event& event = graph_.event(id);
    text += fmt::format("{}{} = {}", text.empty() ? "" : ", ", name(event.location),
                        number(event.value));
  }
  if (events.size() <= kMaxValuesListed) return text;
  return fmt::format("{} and {} more", text, events.size() - kMaxValuesListed);
}

std::string Transcript::shorten(std::string message) const {
  std::set<std::string_view> files;
  for (const Journal::Visit& visit : journal_.visits) files.insert(visit.where.file_name());
  for (const Journal::Entry* entry : entries_) files.insert(entry->where.file_name());
  files.erase("");
  for (const std::string_view file : files) replace_all(message, file, base_name(file));
  return message;
}

}  // namespace farside::checker
