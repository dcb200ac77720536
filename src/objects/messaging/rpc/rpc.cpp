// The untyped parts of Rpc, Future and Responder.

#include "farside/objects/rpc.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <exception>
#include <functional>
#include <utility>

#include "farside/objects/detail/arguments.hpp"
#include "objects/messaging/rpc/client.hpp"
#include "objects/messaging/rpc/connections.hpp"
#include "objects/messaging/rpc/server.hpp"
#include "objects/messaging/rpc/specified.hpp"

namespace farside::detail {
namespace {

/// Checks the options before the name is claimed, so that a node which is refused can try again.
std::string rpc_kind(const Node& node, std::string_view name, std::string_view signatures,
                     bool has_handlers, const RpcOptions& options) {
  check_option(name, "buffer_bytes", options.buffer_bytes, 512, std::size_t{16} << 20);
  check_option(name, "max_calls", options.max_calls, 1, std::size_t{1} << 16);
  if (!std::has_single_bit(options.buffer_bytes)) {
    throw UsageError(fmt::format("the buffer_bytes of \"{}\" is {}; choose a power of two", name,
                                 options.buffer_bytes));
  }
  if (!has_handlers &&
      (options.servers.empty() || std::ranges::count(options.servers, node.rank()) != 0)) {
    throw UsageError(fmt::format(
        "rank {} is a server of \"{}\" but has no handlers; pass them, or list other `servers`",
        node.rank(), name));
  }
  return fmt::format("Rpc({}buffer_bytes={}, max_calls={})", signatures, options.buffer_bytes,
                     options.max_calls);
}

}  // namespace

RpcCore::RpcCore(Node& node, std::string_view name, std::string_view signatures, Handlers handlers,
                 const RpcOptions& options, Where where)
    : object_(std::make_shared<Object>(node, name,
                                       rpc_kind(node, name, signatures, !handlers.empty(), options),
                                       options.participants, where)),
      serving_(options.serving) {
  users_.emplace(node, object_->part("users"), "Users", options.participants, where);
  const Ranks& servers = options.servers.empty() ? object_->participants() : options.servers;
  for (const Rank server : servers) checked_participant(*object_, "server", server);
  const auto memory =
      std::make_shared<const rpc::Memory>(*object_, servers, options.buffer_bytes, where);
  client_ = std::make_unique<rpc::Client>(*object_, memory, options.max_calls);
  if (!memory->requests.is_host(node.rank())) return;

  server_ = std::make_shared<rpc::Server>(node, std::move(handlers),
                                          object_->abstract_identity() != 0
                                              ? rpc::make_specified_transport(object_, where)
                                              : std::make_unique<rpc::Connections>(node, memory));
  try {
    if (serving_ == Serving::kDaemon) {
      node.spawn_daemon(*users_, std::bind_front(&rpc::Server::run, server_), where);
      server_.reset();  // a check is far cheaper if only the daemon can destroy it
    } else if (serving_ == Serving::kThread) {
      // Threads that share no count of owners are cheaper to check.
      thread_ = node.spawn_joinable_daemon(
          *users_, std::bind_front(&rpc::Server::run, server_.get()), where);
    }
  } catch (const Error&) {
    node.without_throwing([&] { server_->close(false); });
    throw;
  }
}

RpcCore::~RpcCore() {
  Node& node = object_->node();
  const bool is_unwinding = std::uncaught_exceptions() > exceptions_at_start_;
  node.without_throwing([&] {
    const Attachment attachment(node);
    users_.reset();
    if (thread_) {
      const Call call(*object_, "~Rpc", Where::current());
      if (!is_unwinding) node.without_throwing([&] { server_->await_end(); });
      server_->stop();
      thread_.reset();
    }
    client_.reset();
    if (server_ && serving_ == Serving::kManual) server_->close(!is_unwinding);
  });
}

ReplyBytes RpcCore::call(const Request& request, Where where) {
  const Call call(*object_, "call", where, {static_cast<Word>(request.server)});
  if (call.is_abstract()) return post(request, where).take(where);
  return client_->call(request);
}

FutureCore RpcCore::post(const Request& request, Where where) {
  const Call call(*object_, "post", where, {static_cast<Word>(request.server)});
  return FutureCore(client_->post(call, request, Deadline::max()));
}

FutureCore RpcCore::post_until(Deadline deadline, const Request& request, Where where) {
  if (deadline == Deadline::max()) return post(request, where);
  const Call call(*object_, "post_until", where, {static_cast<Word>(request.server)});
  return FutureCore(client_->post(call, request, deadline));
}

rpc::Server& RpcCore::manual_server() {
  if (!server_ || serving_ != Serving::kManual) {
    throw UsageError(
        fmt::format("rank {} does not serve \"{}\" itself; list it among the "
                    "`servers`, and set `serving` to Serving::kManual",
                    object_->node().rank(), object_->name()));
  }
  if (!server_->claim()) {
    throw UsageError(
        fmt::format("another thread serves \"{}\"; keep to one, and pass Responders to the others",
                    object_->name()));
  }
  return *server_;
}

bool RpcCore::has_calls(Where where) {
  const Call call(*object_, "has_calls", where);
  return call.returns(manual_server().has_calls());
}

std::size_t RpcCore::serve() { return manual_server().serve(); }

rpc::Client& FutureCore::client() const {
  if (call_->client == nullptr) {
    throw UsageError("this Future's Rpc has been destroyed; take the reply before that");
  }
  const Object& object = call_->client->object();
  if (object.node().thread_index() != call_->thread) {
    throw UsageError(fmt::format(
        "another thread posted this call to \"{}\"; wait for it on that thread", object.name()));
  }
  return *call_->client;
}

bool FutureCore::has_ended() const {
  if (!call_) throw UsageError("this Future is empty; its reply has been taken, or it had none");
  return call_->has_ended;
}

bool FutureCore::test(Where where) {
  if (has_ended()) return true;
  rpc::Client& owner = client();
  return owner.test(Call(owner.object(), "test", where, {static_cast<Word>(call_->server)}),
                    *call_);
}

bool FutureCore::wait_until(Deadline deadline, Where where) {
  if (has_ended()) return true;
  rpc::Client& owner = client();
  const Call call(owner.object(), deadline == Deadline::max() ? "get" : "wait_until", where,
                  {static_cast<Word>(call_->server)});
  return owner.await_end(call, *call_, deadline);
}

ReplyBytes FutureCore::take(Where where) {
  wait_until(Deadline::max(), where);
  std::shared_ptr<rpc::PendingCall> call = std::move(call_);
  return {call->checked_reply(), std::move(call)};
}

void Incoming::reply(ByteSpan bytes) const { server.reply(bytes); }

ResponderCore::ResponderCore(const Incoming& call)
    : server_(call.server.weak_from_this()), id_(call.id), is_due_(true) {
  call.server.defer();
}

ResponderCore::ResponderCore(ResponderCore&& other) noexcept
    : server_(std::move(other.server_)),
      id_(other.id_),
      is_due_(std::exchange(other.is_due_, false)) {}

ResponderCore& ResponderCore::operator=(ResponderCore&& other) noexcept {
  if (this == &other) return *this;
  drop();
  server_ = std::move(other.server_);
  id_ = other.id_;
  is_due_ = std::exchange(other.is_due_, false);
  return *this;
}

void ResponderCore::answer(Outcome outcome, ByteSpan bytes) {
  if (!std::exchange(is_due_, false)) {
    throw UsageError("this Responder is empty; answer each call once");
  }
  if (const auto server = server_.lock()) server->answer(id_, outcome, bytes);
}

void ResponderCore::drop() noexcept {
  if (!std::exchange(is_due_, false)) return;
  if (const auto server = server_.lock()) server->drop(id_);
}

}  // namespace farside::detail
