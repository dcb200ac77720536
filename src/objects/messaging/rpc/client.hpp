#pragma once

// The calling side of an Rpc.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "farside/object.hpp"
#include "objects/messaging/rpc/inboxes.hpp"

namespace farside::rpc {

class Client;

/// What a Future and its connection share.
struct PendingCall {
  /// For a call that has ended. Throws RpcError if it has failed.
  [[nodiscard]] ByteSpan checked_reply() const {
    if (!error.empty()) throw RpcError(error);
    return reply.bytes();
  }

  Client* client = nullptr;  ///< Null once the call has ended, or its Rpc is destroyed.
  Rank server = 0;
  int thread = 0;
  Word number = 0;  ///< What the specification calls it.

  bool has_future = true;  ///< False for `Client::call`, which waits for it at once.
  bool has_ended = false;
  std::string error = {};  ///< Empty unless it has failed.
  Assembly reply = {};
};

/// The connections of one node's threads. Only its own thread touches each.
class Client {
 public:
  Client(const Object& rpc, std::shared_ptr<const Memory> memory, std::size_t max_calls);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  [[nodiscard]] const Object& object() const { return rpc_; }

  detail::ReplyBytes call(const detail::Request& request);

  /// Null if the deadline came first.
  std::shared_ptr<PendingCall> post(const Call& scope, const detail::Request& request,
                                    Deadline deadline);

  // These return whether the call has ended.

  bool test(const Call& scope, PendingCall& call);
  bool await_end(const Call& scope, PendingCall& call, Deadline deadline);

 private:
  struct Connection {
    Channel channel;
    std::vector<std::shared_ptr<PendingCall>> calls = {};  ///< By number; kept for reuse.
    std::vector<std::uint16_t> free_numbers = {};
    std::unique_ptr<Queued> unsent = {};  ///< The rest of a request whose deadline has passed.
    bool is_closed = false;
  };

  Connection& connection_to(Rank server);
  Connection& connect(Rank server);
  void check(const detail::Request& request) const;
  std::optional<std::uint16_t> send(Connection& to, const detail::Request& request,
                                    Deadline deadline);
  bool send_pieces(Connection& to, Outgoing& request, Deadline deadline);
  PendingCall& begin(Rank server, std::shared_ptr<PendingCall>& slot);
  void end(PendingCall& call, detail::Outcome outcome) const;
  void end_closed(PendingCall& call) const;
  bool perform(const Call& scope, PendingCall& call) const;

  template <class Predicate>
  bool receive_until(Connection& from, Deadline deadline, Predicate done);
  void receive(Connection& from, FrameHeader header);
  void advance(Connection& connection);

  const Object& rpc_;
  Node& node_;
  std::shared_ptr<const Memory> memory_;
  std::size_t max_calls_;
  PerThread<std::vector<std::unique_ptr<Connection>>> connections_;  ///< By rank.
};

}  // namespace farside::rpc
