#include "farside/objects/rome.hpp"
#include <fmt/format.h>

#include "farside/objects/detail/arguments.hpp"
#include "objects/memory/rome/versions.hpp"

namespace farside {
namespace {

/// Checks the options, and returns them with their capacities in bytes.
RomeOptions in_bytes(std::string_view name, RomeOptions options, std::size_t record_size,
                     std::size_t change_size) {
  detail::check_option(name, "versions", options.versions, 2, RawRome::kMaxVersions);
  if (options.base_capacity > RawRome::kMaxBytes / record_size ||
      options.log_capacity >
          (RawRome::kMaxBytes - options.base_capacity * record_size) / change_size) {
    throw UsageError(fmt::format(
        "a base_capacity of {} and a log_capacity of {} are too much for \"{}\"; together they may "
        "take {} bytes",
        options.base_capacity, options.log_capacity, name, RawRome::kMaxBytes));
  }
  options.base_capacity *= record_size;
  options.log_capacity *= change_size;
  return options;
}

std::string rome_kind(std::string_view type, const RomeOptions& options) {
  return fmt::format("{}(host={}, base_capacity={}, log_capacity={}, versions={})", type,
                     options.host, options.base_capacity, options.log_capacity, options.versions);
}

rome::Versions& on_host(rome::Versions& versions) {
  if (!versions.is_host()) detail::check_caller(versions.object(), "host", versions.host());
  return versions;
}

rome::Versions::WriterGuard as_writer(rome::Versions& versions) {
  return rome::Versions::WriterGuard(on_host(versions));
}

}  // namespace

RawRome::RawRome(Node& node, std::string_view name, const RomeOptions& options, Where where)
    : RawRome(node, name, options, {"RawRome", 1, 1}, where) {}

RawRome::RawRome(Node& node, std::string_view name, const RomeOptions& options,
                 const Elements& elements, Where where)
    : object_(node, name, rome_kind(elements.kind, options), options.participants, where),
      versions_(std::make_shared<rome::Versions>(
          object_, in_bytes(name, options, elements.record_size, elements.change_size), where)) {}

RawRome::~RawRome() = default;

Rank RawRome::host() const { return versions_->host(); }

RomePin RawRome::pin(Where where) {
  const Call call(object_, "pin", where);
  RomePin pinned = versions_->pin();
  versions_->hold(pinned);
  pinned.owner_ = versions_;
  return pinned;
}

void RawRome::copy_current(rome::Copy& into, Where where) {
  const Call call(object_, "read", where);
  into.version = into.base_size = into.log_size = 0;
  const RomePin pinned = versions_->pin();
  const std::size_t log_offset = rome::padded(pinned.base_size());
  const std::size_t size = log_offset + pinned.log_size();
  if (into.bytes.size() < size) into.bytes.resize(size);
  versions_->read(pinned.state_.slot, 0, std::span(into.bytes).first(size));
  into = {std::move(into.bytes), pinned.version(), pinned.base_size(), log_offset,
          pinned.log_size()};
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
  const rome::Versions::WriterGuard versions = as_writer(*versions_);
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

RomePin& RomePin::operator=(RomePin&& other) noexcept {
  if (this == &other) return *this;
  release();
  versions_ = std::exchange(other.versions_, nullptr);
  owner_ = std::move(other.owner_);
  state_ = other.state_;
  return *this;
}

void RomePin::read_base(std::size_t offset, std::span<std::byte> to, Where where) const {
  const Call call(versions().object(), "read_base", where, {offset, to.size()});
  detail::check_range(offset, to.size(), base_size());
  versions_->read(state_.slot, offset, to);
}

void RomePin::read_log(std::size_t offset, std::span<std::byte> to, Where where) const {
  const Call call(versions().object(), "read_log", where, {offset, to.size()});
  detail::check_range(offset, to.size(), log_size());
  versions_->read(state_.slot, rome::padded(base_size()) + offset, to);
}

RemoteSpan<std::byte> RomePin::remote_base() const {
  return versions().remote(state_.slot, 0, base_size());
}

RemoteSpan<std::byte> RomePin::remote_log() const {
  return versions().remote(state_.slot, rome::padded(base_size()), log_size());
}

LocalSpan<std::byte> RomePin::local_base() const {
  return versions().local(state_.slot, 0, base_size());
}

LocalSpan<std::byte> RomePin::local_log() const {
  return versions().local(state_.slot, rome::padded(base_size()), log_size());
}

void RomePin::release() noexcept {
  if (versions_ == nullptr || (state_.is_held && owner_.expired())) return;
  std::exchange(versions_, nullptr)->release(state_.slot, state_.is_held);
}

rome::Versions& RomePin::versions() const {
  if (versions_ == nullptr) {
    throw UsageError("this RomePin was released or moved from; pin the object again");
  }
  if (!state_.is_held || !owner_.expired()) return *versions_;
  throw UsageError("the object of this RomePin was destroyed; release a pin before its object");
}

}  // namespace farside
