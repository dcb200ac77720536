#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "farside/object.hpp"

namespace farside::range {

/// The host and the sizes of an RpcChannel.
struct RpcOptions {
  /// The node whose daemon serves the requests.
  Rank host = 0;
  std::size_t max_request_bytes = std::size_t{32} << 20;
  /// The size of a mailbox: a multiple of 8, up to 1 MiB. A request takes a round trip for each
  /// such piece.
  std::size_t piece_bytes = 4096;
  /// The requests that one node may have under way, up to 64. The host has a mailbox for each.
  std::size_t call_slots = 4;
  /// None means every node.
  Ranks participants = {};
};

/// Carries requests to one host, where a daemon handles them one at a time until every participant
/// has let go of this object. The daemon never waits for a sender, so one that stalls or dies
/// holds up no other node. Its request is handled whole or not at all.
class RpcChannel {
 public:
  using Answer = std::uint32_t;

  /// Runs on the daemon, perhaps after the host's body has ended: it must own what it uses, but not
  /// this object. What it throws fails the host. The request lasts until it returns.
  using Handler = std::function<Answer(std::span<const std::byte> request)>;

  /// Only the host uses `handler`.
  RpcChannel(Node& node, std::string_view name, const RpcOptions& options, Handler handler,
             Where where = Where::current());

  /// Returns the handler's answer. Any thread of any participant may call it. Throws PeerError if
  /// the host fails, and UsageError for more than `max_request_bytes`.
  Answer send(std::span<const std::byte> request, Where where = Where::current());

 private:
  class Impl;

  Object object_;
  std::shared_ptr<Impl> impl_;
};

}  // namespace farside::range
