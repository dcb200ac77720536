#include "farside/objects/rome.hpp"

#include <fmt/format.h>

#include "farside/objects/detail/roles.hpp"
#include "objects/memory/rome/versions.hpp"

namespace farside {
namespace {

RomeOptions in_bytes(RomeOptions options, std::size_t record_size, std::size_t change_size) {
  options.base_capacity *= record_size;
  options.log_capacity *= change_size;
  return options;
}

void check_options(std::string_view name, const RomeOptions& options, std::size_t record_size,
                   std::size_t change_size) {
  if (options.versions < 2 || options.versions > RawRome::kMaxVersions) {
    throw UsageError(fmt::format("\"{}\" cannot have {} versions; choose from 2 to {}", name,
                                 options.versions, RawRome::kMaxVersions));
  }
  if (options.base_capacity > RawRome::kMaxBytes / record_size ||
      options.log_capacity >
          (RawRome::kMaxBytes - options.base_capacity * record_size) / change_size) {
    throw UsageError(fmt::format(
        "a base_capacity of {} and a log_capacity of {} are too much for \"{}\"; together they may "
        "take {} bytes",
        options.base_capacity, options.log_capacity, name, RawRome::kMaxBytes));
  }
}

std::string rome_kind(std::string_view type, const RomeOptions& options) {
  return fmt::format("{}(host={}, base_capacity={}, log_capacity={}, versions={})", type,
                     options.host, options.base_capacity, options.log_capacity, options.versions);
}

rome::Versions& on_host(rome::Versions& versions) {
  if (!versions.is_here()) detail::check_caller(versions.object(), "host", versions.host());
  return versions;
}

rome::Versions::Writing as_writer(rome::Versions& versions) {
  return rome::Versions::Writing(on_host(versions));
}

}  // namespace

RawRome::RawRome(Node& node, std::string_view name, const RomeOptions& options, Where where)
    : RawRome(node, name, options, {"RawRome", 1, 1}, where) {}

RawRome::RawRome(Node& node, std::string_view name, const RomeOptions& options,
                 const Elements& elements, Where where)
    : object_(node, name, rome_kind(elements.kind, options), options.participants, where) {
  check_options(name, options, elements.record_size, elements.change_size);
  versions_ = std::make_unique<rome::Versions>(
      object_, in_bytes(options, elements.record_size, elements.change_size), where);
}

RawRome::~RawRome() = default;

Rank RawRome::host() const { return versions_->host(); }

RomePin RawRome::pin(Where where) {
  const Call call(object_, "pin", where);
  RomePin pinned = versions_->pin();
  versions_->hold(pinned);
  return pinned;
}

RomePin RawRome::pin_and_copy(std::vector<std::byte>& to) {
  RomePin pinned = versions_->pin();
  const std::size_t size = rome::padded(pinned.base_size()) + pinned.log_size();
  if (to.size() < size) to.resize(size);
  versions_->read(pinned.state_.slot, 0, std::span(to).first(size));
  return pinned;
}

bool RawRome::try_append(std::span<const std::byte> bytes, Where where) {
  return try_append(bytes, false, where);
}

bool RawRome::try_append(std::span<const std::byte> bytes, bool is_marked, Where where) {
  const Call call(object_, "append", where, {bytes.size()});
  return call.returns(as_writer(*versions_)->try_append(bytes, is_marked));
}

void RawRome::append(std::span<const std::byte> bytes, Where where) {
  if (try_append(bytes, where)) return;
  throw RomeFullError(fmt::format(
      "the log of \"{}\" has room for {} of its {} bytes, and not for {}; {}raise log_capacity",
      object_.name(), log_room(where), versions_->log_capacity(), bytes.size(),
      bytes.size() <= versions_->log_capacity() ? "compact it, or " : ""));
}

bool RawRome::try_compact(std::span<const std::byte> base, Where where) {
  const Call call(object_, "compact", where, {base.size()});
  const rome::Versions::Writing versions = as_writer(*versions_);
  if (base.size() > versions->base_capacity()) {
    throw UsageError(fmt::format(
        "a base of {} bytes is too long for \"{}\", which holds {}; raise base_capacity",
        base.size(), object_.name(), versions->base_capacity()));
  }
  return call.returns(versions->try_compact(base));
}

void RawRome::compact(std::span<const std::byte> base, Where where) {
  if (try_compact(base, where)) return;
  throw RomeFullError(fmt::format(
      "readers pin every spare version of \"{}\", which has {} in all; try again later, or raise "
      "versions",
      object_.name(), versions_->slots()));
}

Word RawRome::version(Where where) const {
  const Call call(object_, "version", where);
  return call.returns(on_host(*versions_).version());
}

std::size_t RawRome::log_room(Where where) const {
  const Call call(object_, "log_room", where);
  return call.returns(on_host(*versions_).log_room());
}

bool RawRome::can_compact(Where where) {
  const Call call(object_, "can_compact", where);
  return call.returns(as_writer(*versions_)->spare_slot().has_value());
}

bool RawRome::is_in_use(Word version, Where where) {
  const Call call(object_, "is_in_use", where, {version});
  return call.returns(as_writer(*versions_)->is_in_use(version));
}

}  // namespace farside
