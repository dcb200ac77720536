#pragma once

// The network memory of an Rpc.

#include <cstddef>

#include "farside/objects/rpc.hpp"
#include "farside/region.hpp"
#include "objects/messaging/rpc/channel.hpp"

namespace farside::rpc {

/// The inboxes of one end of all connections. They are handed out in order of first use, so memory
/// is taken, and a server polls, only for threads that have called.
class Inboxes {
 public:
  struct alignas(InboxHead) Head {
    Word opened;     ///< The inboxes handed out so far.
    Word is_closed;  ///< The server takes no more calls.
  };

  /// Each of `hosts` has room for a connection for each pair of a thread and one of `peers` nodes.
  Inboxes(const Object& rpc, std::string_view part, const Ranks& hosts, std::size_t peers,
          std::size_t ring_bytes, Where where)
      : inbox_bytes_(Channel::inbox_bytes(ring_bytes)),
        memory_(rpc, part,
                1 + peers * static_cast<std::size_t>(rpc.node().max_threads()) *
                        (inbox_bytes_ / sizeof(Head)),
                {.hosts = hosts, .on_demand = true}, where) {}

  [[nodiscard]] bool is_host(Rank rank) const { return memory_.is_host(rank); }

  [[nodiscard]] Local<Head> head() const { return memory_.local(); }
  [[nodiscard]] Remote<Head> head_on(Rank host) const { return memory_.on(host); }

  [[nodiscard]] LocalSpan<std::byte> inbox(std::size_t index) const {
    return memory_.local_span().bytes().subspan(offset_of(index), inbox_bytes_);
  }
  [[nodiscard]] RemoteSpan<std::byte> inbox_on(Rank host, std::size_t index) const {
    return memory_.span_on(host).bytes().subspan(offset_of(index), inbox_bytes_);
  }

 private:
  [[nodiscard]] std::size_t offset_of(std::size_t index) const {
    return sizeof(Head) + index * inbox_bytes_;
  }

  std::size_t inbox_bytes_;
  Region<Head> memory_;
};

/// Both ends. A server keeps the clients' too, since it needs a region to write to it.
struct Memory {
  Memory(const Object& rpc, const Ranks& servers, std::size_t ring_bytes, Where where)
      : requests(rpc, "requests", servers, rpc.participants().size(), ring_bytes, where),
        replies(rpc, "replies", rpc.participants(), servers.size(), ring_bytes, where) {}

  Inboxes requests;
  Inboxes replies;
};

}  // namespace farside::rpc
