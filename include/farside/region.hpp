#pragma once

#include <string>
#include <string_view>

#include "farside/detail/memory.hpp"
#include "farside/local.hpp"
#include "farside/node.hpp"
#include "farside/object.hpp"
#include "farside/remote.hpp"

namespace farside {

/// Which nodes take part in a region, and which of them hold its memory.
struct RegionOptions {
  /// The nodes that build the region. None means every node.
  Ranks participants = {};
  /// The participants that hold elements; the others allocate nothing. None means all of them.
  Ranks hosts = {};
  /// Lets puts to this region land in any order, unless a get, an atomic or a fence is between
  /// them. Many cards need that for their full bandwidth.
  bool relaxed_ordering = false;
  /// Reserves addresses for all the elements, but takes memory only up to about the highest one
  /// that has been used. On `verbs`, an operation that reaches further waits for the host to
  /// register more, and throws ResourceError if it cannot. See docs/remote-memory.md.
  bool on_demand = false;
};

/// Named network memory: `count` zeroed elements on every host, from the start of a cache line.
///
/// Construction returns when the memory exists on all hosts, and promises no ordering. Destruction
/// does not wait: the memory stays until every participant has let go and nothing is in flight.
template <class T>
class Region {
  static_assert(Plain<T>, "network memory holds trivially copyable types; for T[N] use std::array");

 public:
  Region(Node& node, std::string_view name, std::size_t count = 1,
         const RegionOptions& options = {}, Where where = Where::current())
      : memory_(node, name, detail::shape_of<T>(count), options.participants, options.hosts,
                options.relaxed_ordering, options.on_demand, where) {}

  /// A part of `whole`: named under it, and among its participants unless the options list others.
  Region(const Object& whole, std::string_view part, std::size_t count = 1,
         const RegionOptions& options = {}, Where where = Where::current())
      : memory_(whole.node(), whole.part(part), detail::shape_of<T>(count),
                options.participants.empty() ? whole.participants() : options.participants,
                options.hosts, options.relaxed_ordering, options.on_demand, where) {}

  [[nodiscard]] const std::string& name() const { return memory_.name(); }

  /// Elements on each host.
  [[nodiscard]] std::size_t size() const { return memory_.count(); }
  [[nodiscard]] bool is_host(Rank rank) const { return memory_.is_host(rank); }

  /// This node's elements, through the CPU.
  [[nodiscard]] Local<T> local(std::size_t index = 0) const {
    return Local<T>(memory_.local(index, 1) + index * sizeof(T));
  }
  [[nodiscard]] LocalSpan<T> local_span() const { return {memory_.local(0, size()), size()}; }

  /// Any host's elements, this node's included, through the NIC.
  [[nodiscard]] Remote<T> on(Rank rank, std::size_t index = 0) const {
    return Remote<T>::unpack(memory_.remote(rank, index) + index * sizeof(T));
  }
  [[nodiscard]] RemoteSpan<T> span_on(Rank rank) const {
    return RemoteSpan<T>(Remote<T>::unpack(memory_.remote(rank, 0, size())), size());
  }

 private:
  detail::NamedMemory memory_;
};

/// Network memory that only this node uses, as the source of puts and the target of gets. It has no
/// name and needs no peer. Movable.
template <class T>
class Buffer {
  static_assert(Plain<T>, "network memory holds trivially copyable types; for T[N] use std::array");

 public:
  /// `count` zeroed elements. It may be destroyed with operations in flight.
  explicit Buffer(Node& node, std::size_t count = 1, Where where = Where::current())
      : memory_(node, detail::shape_of<T>(count), where) {}

  /// Registers memory that the caller owns and that outlives the buffer. Destruction is a global
  /// fence for the destroying thread; other threads must have waited for what they posted on it.
  Buffer(Node& node, std::span<T> existing, Where where = Where::current())
      : memory_(node, std::as_writable_bytes(existing), where) {}

  [[nodiscard]] std::size_t size() const { return memory_.bytes() / sizeof(T); }
  [[nodiscard]] Local<T> local(std::size_t index = 0) const { return local_span()[index]; }
  [[nodiscard]] LocalSpan<T> local_span() const { return {memory_.place(), size()}; }

 private:
  detail::PrivateMemory memory_;
};

/// T's name and size as text, for the `kind` of an object that is a template.
template <class T>
std::string type_name() {
  return detail::describe(detail::shape_of<T>(1));
}

}  // namespace farside
