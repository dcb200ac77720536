#include "farside/chain/lookup.hpp"

#include <fmt/format.h>

#include "chain/offload/layout.hpp"
#include "chain/offload/search.hpp"

namespace farside::chain {
namespace {

/// Makes the call until it has an answer.
template <class Attempt>
std::optional<std::string> settle(Attempt call) {
  for (int calls = 0; calls < Lookup::kMaxCalls; ++calls) {
    const Reply reply = call();
    const auto answer = static_cast<offload::Answer>(reply.at(0));
    if (answer == offload::kAbsent) return std::nullopt;
    if (answer == offload::kFound) {
      return std::string(reinterpret_cast<const char*>(reply.data()) + 1, reply.size() - 1);
    }
  }
  throw ResourceError(fmt::format("the writer overtook a get {} times: the table needs more grace",
                                  Lookup::kMaxCalls * Lookup::kMaxWalks));
}

ServiceOptions service_options(const offload::Layout& layout, const LookupServiceOptions& options) {
  return {.server = options.server,
          .max_call_bytes = offload::arguments_for(layout, "").size(),
          .max_reply_bytes = 1 + layout.options().max_value,
          .participants = options.participants};
}

/// So that a writer with other options is refused, whichever of the two comes first.
const Grant& marked(const Grant& table, const offload::Layout& layout) {
  const std::span<const std::byte> bytes = table.bytes();
  layout.check(bytes);
  if (table.is_writable()) layout.mark({const_cast<std::byte*>(bytes.data()), bytes.size()});
  return table;
}

}  // namespace

struct Lookup::State {
  State(const TableOptions& options, offload::AtMatch at_match)
      : layout(options), program(compile(offload::write_search(layout, at_match))) {}

  [[nodiscard]] std::string kind() const {
    return fmt::format("LookupService({})", layout.describe());
  }

  offload::Layout layout;
  Program program;
};

Lookup Lookup::in_table(const TableOptions& options) {
  return Lookup(std::make_shared<State>(options, offload::AtMatch::kReply));
}

Lookup Lookup::in_list(const ListOptions& options, Walk walk) {
  const auto at_match = walk == Walk::kToMatch ? offload::AtMatch::kBreak : offload::AtMatch::kGoOn;
  return Lookup(std::make_shared<State>(options.as_table(), at_match));
}

const Program& Lookup::program() const { return state_->program; }

std::vector<std::byte> Lookup::call_for(std::string_view key) const {
  return offload::arguments_for(state_->layout, key);
}

std::optional<std::string> Lookup::get(Runner& runner, std::string_view key) const {
  const std::vector<std::byte> arguments = call_for(key);
  return settle([&] { return runner.call(arguments); });
}

LookupService::LookupService(Node& node, std::string_view name, const Lookup& lookup,
                             const Grant& table, const LookupServiceOptions& options, Where where)
    : object_(node, name, lookup.state_->kind(), options.participants, where),
      lookup_(lookup),
      service_(node, object_.part("chain"), lookup.program(),
               {marked(table, lookup.state_->layout)},
               service_options(lookup.state_->layout, options), where) {}

LookupService::LookupService(Node& node, std::string_view name, const Lookup& lookup,
                             const LookupServiceOptions& options, Where where)
    : object_(node, name, lookup.state_->kind(), options.participants, where),
      lookup_(lookup),
      service_(node, object_.part("chain"), service_options(lookup.state_->layout, options),
               where) {}

std::optional<std::string> LookupService::get(std::string_view key, Where where) {
  const Call call(object_, "get", where);
  const std::vector<std::byte> arguments = lookup_.call_for(key);
  return settle([&] { return service_.call(arguments, where); });
}

}  // namespace farside::chain
