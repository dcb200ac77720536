#pragma once

// Remote procedure calls. docs/calls.md is the guide.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

#include "farside/error.hpp"
#include "farside/objects/detail/rpc_core.hpp"
#include "farside/objects/detail/rpc_message.hpp"

namespace farside {

/// What runs a server's handlers. It runs them one at a time.
enum class Serving : std::uint8_t {
  /// A thread of the Rpc. The destructor waits until every participant has destroyed its Rpc or
  /// failed, so handlers may refer to whatever outlives the Rpc.
  kThread,
  /// A daemon, which serves as long, but which the destructor does not wait for. Handlers must own
  /// what they use.
  kDaemon,
  /// One thread of the program, by calling `serve`. The destructor waits until the replies that
  /// were given are sent, and fails all other calls.
  kManual,
};

struct RpcOptions {
  /// The participants that take calls. None means all of them.
  Ranks servers = {};
  /// Servers may differ in this.
  Serving serving = Serving::kThread;
  /// The network memory at each end of a connection, which a thread makes by its first call to a
  /// server. It is a power of two from 512 bytes to 16 MiB, and does not limit a message's size.
  std::size_t buffer_bytes = std::size_t{64} << 10;
  /// The unanswered calls that a thread may have to one server, up to 65,536.
  std::size_t max_calls = 1024;
  /// None means every node.
  Ranks participants = {};
};

/// A call failed although its server is alive: the handler threw or dropped its Responder, or the
/// server destroyed its Rpc.
class RpcError : public Error {
 public:
  using Error::Error;
};

/// The reply to a posted call, for the thread that posted it. Dropping it cancels nothing.
/// Whatever waits or tests throws PeerError if the server or this node has failed.
template <class Reply>
class Future {
 public:
  Future() = default;

  /// False if it is empty: it was made so, moved from, or its reply has been taken.
  explicit operator bool() const { return core_.is_valid(); }

  /// True if `get` would not wait. Never blocks, and may be used in the predicate of an `await`.
  [[nodiscard]] bool test(Where where = Where::current()) { return core_.test(where); }

  /// False if the deadline came first. The call goes on.
  [[nodiscard]] bool wait_until(Deadline deadline, Where where = Where::current()) {
    return core_.wait_until(deadline, where);
  }

  /// Waits for the reply and takes it. Throws RpcError if the call has failed.
  Reply get(Where where = Where::current());

  /// For the library.
  explicit Future(detail::FutureCore core) : core_(std::move(core)) {}

 private:
  detail::FutureCore core_;
};

/// The duty to answer one call, at any time and from any thread of the server. Movable. If it is
/// destroyed first, the caller gets an RpcError. An answer to a caller that has failed is dropped.
template <class Reply>
class Responder : public detail::ResponderCore {
 public:
  /// Copies `reply`, and does not wait for the caller. It may overtake the puts of any thread but
  /// the one that serves, unless that thread has fenced them.
  void send(detail::MessageView<Reply> reply) {
    answer(detail::Outcome::kReply, detail::Message<Reply>::encode(reply));
  }
  void send()
    requires std::is_void_v<Reply>
  {
    answer(detail::Outcome::kReply, {});
  }

  /// Makes the call throw an RpcError with this cause.
  void fail(std::string_view cause) { answer(detail::Outcome::kError, detail::bytes_of(cause)); }

  using ResponderCore::caller;  ///< The caller's rank.
  /// A number from 0 for the calling thread. A thread may inherit that of one which has ended.
  using ResponderCore::connection;

  using ResponderCore::ResponderCore;
};

/// A function that handles the requests of one signature, in one of three forms:
///
///     Reply handle(request)
///     Reply handle(request, Rank caller)
///     void handle(request, Responder<Reply> responder)
///
/// A string comes as a `std::string_view` and a vector as a `std::span`, valid until it returns.
/// What it throws reaches the caller as an RpcError. If it has already used or passed on its
/// Responder, that fails the server instead.
template <class Signature>
class RpcHandler;

/// The calls that an Rpc has for one of its signatures. The type of the request selects them.
///
/// `post` returns once the request is copied. It waits while the connection's buffer is full, or
/// the thread has `max_calls` unanswered. A server handles a thread's calls in order, each at most
/// once. All throw PeerError if the server or this node has failed, perhaps RpcError if the
/// server has destroyed its Rpc, and UsageError for a request of
/// over `kMaxMessageBytes`.
template <class Owner, class Signature>
class RpcProcedure {  // NOLINT(bugprone-crtp-constructor-accessibility): only Rpc derives from it
  using Reply = detail::ReplyOf<Signature>;
  using Request = detail::MessageView<detail::RequestOf<Signature>>;
  using MaybeReply = std::conditional_t<std::is_void_v<Reply>, bool, std::optional<Reply>>;

 public:
  /// Posts, and waits for the reply.
  Reply call(Rank server, Request request, Where where = Where::current());

  /// Gives nothing if the deadline came first. The server may handle the request all the same.
  [[nodiscard]] MaybeReply call_until(Deadline deadline, Rank server, Request request,
                                      Where where = Where::current());

  Future<Reply> post(Rank server, Request request, Where where = Where::current());

  /// Gives an empty Future if the deadline came before any of the request was sent. It is then
  /// never handled. If it came later, the thread sends the rest whenever it waits or tests on that
  /// server.
  [[nodiscard]] Future<Reply> post_until(Deadline deadline, Rank server, Request request,
                                         Where where = Where::current());

 private:
  detail::RpcCore& core() { return static_cast<Owner*>(this)->core_; }
  detail::Request encode(Rank server, Request request) const;
};

/// Calls from any thread of any participant to any server, as in `Rpc<Word(Add), void(Stop)>`.
///
/// A signature has one parameter, whose type differs from the others'. Requests and replies are
/// trivially copyable types, `std::string`, or vectors of such types; a reply may be `void`.
template <class... Signatures>
class Rpc : public RpcProcedure<Rpc<Signatures...>, Signatures>... {
  static_assert(sizeof...(Signatures) >= 1 && sizeof...(Signatures) <= detail::kMaxProcedures,
                "an Rpc has 1 to 255 signatures");

 public:
  static constexpr std::size_t kMaxMessageBytes = detail::kMaxMessageBytes;

  /// Takes a handler for each signature, in order. Only a server uses them. They may run before
  /// this returns. Unless a daemon runs them, they may call other servers through the Rpc.
  Rpc(Node& node, std::string_view name, RpcHandler<Signatures>... handlers,
      const RpcOptions& options = {}, Where where = Where::current());

  /// For a node that is no server.
  Rpc(Node& node, std::string_view name, const RpcOptions& options, Where where = Where::current());

  using RpcProcedure<Rpc, Signatures>::call...;
  using RpcProcedure<Rpc, Signatures>::call_until...;
  using RpcProcedure<Rpc, Signatures>::post...;
  using RpcProcedure<Rpc, Signatures>::post_until...;

  // For a server with `Serving::kManual`. The first thread to use them is the only one that may.

  /// True if `serve` has something to do. It suits `Node::await_write` and a Notifier.
  [[nodiscard]] bool has_calls(Where where = Where::current()) { return core_.has_calls(where); }

  /// Takes the next step on each connection, and returns how many handlers it ran.
  std::size_t serve() { return core_.serve(); }

 private:
  template <class, class>
  friend class RpcProcedure;

  template <class Signature>
  static constexpr std::uint8_t kNumberOf = detail::procedure_number<Signature, Signatures...>();

  detail::RpcCore core_;
};

}  // namespace farside

#include "farside/objects/detail/rpc.hpp"
