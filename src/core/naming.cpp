// Objects, regions and buffers: their arguments are checked here, and the backend does the rest.

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>
#include <typeindex>

#include "base/system.hpp"
#include "base/text.hpp"
#include "core/backend.hpp"
#include "core/lane.hpp"
#include "core/misuse.hpp"
#include "farside/detail/memory.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"
#include "farside/object.hpp"

namespace farside {
namespace {

Ranks ascending(const Node& node, Peers given, Where where) {
  for (const Rank rank : given) core::check_rank(node, rank, where);
  Ranks ranks(given.begin(), given.end());
  std::ranges::sort(ranks);
  if (const auto twice = std::ranges::adjacent_find(ranks); twice != ranks.end()) {
    core::misuse(where, fmt::format("rank {} is listed twice; list it once", *twice));
  }
  return ranks;
}

core::Declaration declare(const Node& node, std::string_view name, std::string kind,
                          Peers participants, Where where) {
  if (name.empty() || name.size() > limits::kMaxNameBytes) {
    core::misuse(where, fmt::format("this name has {} bytes; use one of 1 to {}", name.size(),
                                    limits::kMaxNameBytes));
  }
  Ranks ranks = ascending(node, participants, where);
  if (ranks.empty()) {
    ranks.resize(static_cast<std::size_t>(node.size()));
    std::iota(ranks.begin(), ranks.end(), 0);
  }
  if (!std::ranges::binary_search(ranks, node.rank())) {
    core::misuse(where, fmt::format("rank {} is no participant of \"{}\"; build it only on {}",
                                    node.rank(), name, base::format_ranks(ranks)));
  }
  return {.name = std::string(name), .kind = std::move(kind), .participants = std::move(ranks)};
}

core::Allocation enrol(Node& node, const core::Declaration& declaration, Where where) {
  const auto [in_call, lane] = core::Entry(node, where);
  try {
    return node.backend().enrol(lane, declaration);
  } catch (const UsageError& error) {
    core::misuse(where, error.what());
  }
}

std::size_t checked_bytes(const detail::Shape& shape, Where where) {
  if (shape.alignment > limits::kMaxAlignment) {
    core::misuse(where, fmt::format("an alignment of {} is too strict; use at most {}",
                                    shape.alignment, limits::kMaxAlignment));
  }
  if (shape.count > limits::kMaxRegionBytes / shape.element_size) {
    throw ResourceError(fmt::format("{}: {} elements of {} are too much memory; use at most {}",
                                    core::locate(where), shape.count, detail::describe(shape),
                                    base::format_bytes(limits::kMaxRegionBytes)));
  }
  return shape.count * shape.element_size;
}

}  // namespace

std::string core::Declaration::signature() const {
  std::string text = kind + " among " + base::format_ranks(participants);
  if (!hosts.empty() && hosts != participants) text += ", hosted by " + base::format_ranks(hosts);
  return text;
}

Object::Object(Node& node, std::string_view name, std::string kind, Peers participants, Where where)
    : node_(node), name_(name), kind_(std::move(kind)) {
  core::Declaration declaration = declare(node, name, kind_, participants, where);
  core::Allocation allocation = enrol(node, declaration, where);
  ownership_ = std::move(allocation.ownership);
  abstract_identity_ = allocation.abstract_identity;
  participants_ = std::move(declaration.participants);
}

Object::~Object() = default;

std::size_t Object::index_of(Rank rank) const {
  const auto found = std::ranges::lower_bound(participants_, rank);
  if (found == participants_.end() || *found != rank) {
    throw UsageError(fmt::format("rank {} is no participant of \"{}\"; use {}", rank, name_,
                                 base::format_ranks(participants_)));
  }
  return static_cast<std::size_t>(found - participants_.begin());
}

void Object::poison(std::string_view cause, std::optional<Word> argument) const noexcept {
  node_.backend().poison(*ownership_, cause, argument);
}

std::string Object::part(std::string_view part) const { return fmt::format("{}/{}", name_, part); }

namespace detail {

std::string describe(const Shape& shape) {
  // The text is cached, because the checker builds the same few regions millions of times.
  thread_local std::map<std::type_index, std::string> known;
  std::string& text = known[*shape.type];
  if (text.empty()) {
    const std::unique_ptr<char, decltype(&std::free)> readable(
        abi::__cxa_demangle(shape.type->name(), nullptr, nullptr, nullptr), &std::free);
    text = fmt::format("{}, {} bytes", readable ? readable.get() : shape.type->name(),
                       shape.element_size);
  }
  return text;
}

NamedMemory::NamedMemory(Node& node, std::string_view name, Shape shape, Peers participants,
                         Peers hosts, bool relaxed_ordering, bool on_demand, Where where)
    : count_(shape.count), rank_(node.rank()), name_(name) {
  core::Declaration declaration =
      declare(node, name, fmt::format("Region<{}>(count={})", describe(shape), count_),
              participants, where);
  declaration.hosts = hosts.empty() ? declaration.participants : ascending(node, hosts, where);
  if (!std::ranges::includes(declaration.participants, declaration.hosts)) {
    core::misuse(where, fmt::format("a host of \"{}\" is no participant; choose hosts among {}",
                                    name, base::format_ranks(declaration.participants)));
  }
  declaration.bytes = checked_bytes(shape, where);
  declaration.element_size = shape.element_size;
  declaration.alignment = shape.alignment;
  declaration.relaxed_ordering = relaxed_ordering;
  if (relaxed_ordering) declaration.kind += " with relaxed ordering";
  declaration.on_demand = on_demand;
  if (on_demand) declaration.kind += " on demand";
  core::Allocation allocation = enrol(node, declaration, where);
  starts_ = std::move(allocation.starts);
  if (count_ != 0)
    std::copy_n(starts_.begin(), std::min(starts_.size(), low_starts_.size()), low_starts_.begin());
  local_ = allocation.local;
  ownership_ = std::move(allocation.ownership);
}

NamedMemory::~NamedMemory() = default;

Address NamedMemory::remote_slowly(Rank rank, std::size_t index) const {
  return remote(rank, index, 1);
}

void NamedMemory::refuse(Rank rank, std::size_t index) const {
  if (is_host(rank)) {
    throw RangeError(
        fmt::format("index {} is out of range for \"{}\"; use one below {}", index, name_, count_));
  }
  const auto size = static_cast<Rank>(starts_.size());
  Ranks hosts;
  for (Rank other = 0; other < size; ++other) {
    if (is_host(other)) hosts.push_back(other);
  }
  throw RangeError(fmt::format("rank {} {} \"{}\"; use {}", rank,
                               rank < 0 || rank >= size ? "is out of range for" : "does not host",
                               name_, base::format_ranks(hosts)));
}

PrivateMemory::PrivateMemory(Node& node, Shape shape, Where where)
    : bytes_(checked_bytes(shape, where)) {
  core::enter(node, where);
  core::Allocation allocation =
      node.backend().allocate(bytes_, shape.element_size, shape.alignment);
  place_ = allocation.local;
  ownership_ = std::move(allocation.ownership);
}

PrivateMemory::PrivateMemory(Node& node, std::span<std::byte> existing, Where where)
    : bytes_(existing.size()) {
  core::enter(node, where);
  if (existing.empty()) return;
  core::Allocation allocation = node.backend().pin(existing);
  place_ = allocation.local;
  ownership_ = std::move(allocation.ownership);
}

PrivateMemory::PrivateMemory(PrivateMemory&& other) noexcept
    : place_(std::exchange(other.place_, {})),
      bytes_(std::exchange(other.bytes_, 0)),
      ownership_(std::move(other.ownership_)) {}

PrivateMemory& PrivateMemory::operator=(PrivateMemory&& other) noexcept {
  place_ = std::exchange(other.place_, {});
  bytes_ = std::exchange(other.bytes_, 0);
  ownership_ = std::move(other.ownership_);
  return *this;
}

PrivateMemory::~PrivateMemory() = default;

}  // namespace detail
}  // namespace farside
