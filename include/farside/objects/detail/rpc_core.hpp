#pragma once

// The untyped parts of Rpc, Future and Responder.

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "farside/object.hpp"
#include "farside/objects/detail/rpc_message.hpp"

namespace farside {
struct RpcOptions;
enum class Serving : std::uint8_t;
}  // namespace farside

namespace farside::rpc {
class Client;
class Server;
struct PendingCall;
}  // namespace farside::rpc

namespace farside::detail {

inline constexpr std::size_t kMaxProcedures = 255;
inline constexpr std::size_t kMaxMessageBytes = std::size_t{1} << 30;

/// What the bytes of an answer are.
enum class Outcome : std::uint8_t { kReply, kError };

struct Request {
  Rank server;
  std::uint8_t procedure;
  ByteSpan bytes;
};

/// Names a call at its server.
struct CallId {
  Rank caller = 0;
  std::uint32_t connection = 0;
  std::uint32_t number = 0;

  friend bool operator==(const CallId&, const CallId&) = default;
};

/// A reply's bytes. Without an owner they last until the thread's next call.
struct ReplyBytes {
  ByteSpan bytes;
  std::shared_ptr<const void> owner;
};

class FutureCore {
 public:
  FutureCore() = default;
  explicit FutureCore(std::shared_ptr<rpc::PendingCall> call) : call_(std::move(call)) {}
  FutureCore(FutureCore&&) = default;
  FutureCore& operator=(FutureCore&&) = default;
  ~FutureCore() = default;

  [[nodiscard]] bool is_valid() const { return call_ != nullptr; }
  bool test(Where where);
  bool wait_until(Deadline deadline, Where where);

  /// Waits, and leaves this empty.
  ReplyBytes take(Where where);

 private:
  [[nodiscard]] bool has_ended() const;
  [[nodiscard]] rpc::Client& client() const;

  std::shared_ptr<rpc::PendingCall> call_;
};

/// The call that a handler is running for.
struct Incoming {
  void reply(ByteSpan bytes) const;

  rpc::Server& server;
  CallId id;
  ByteSpan request;
};

class ResponderCore {
 public:
  ResponderCore() = default;
  explicit ResponderCore(const Incoming& call);
  ResponderCore(ResponderCore&& other) noexcept;
  ResponderCore& operator=(ResponderCore&& other) noexcept;
  ~ResponderCore() { drop(); }

  /// False if it is empty: it was made so, moved from, or has answered.
  explicit operator bool() const { return is_due_; }

 protected:
  [[nodiscard]] Rank caller() const { return id_.caller; }
  [[nodiscard]] std::size_t connection() const { return id_.connection; }
  void answer(Outcome outcome, ByteSpan bytes);

 private:
  void drop() noexcept;

  std::weak_ptr<rpc::Server> server_;
  CallId id_;
  bool is_due_ = false;
};

using Handlers = std::vector<std::function<void(const Incoming&)>>;

class RpcCore {
 public:
  /// `signatures` spells them out. A node that is no server may pass no handlers.
  RpcCore(Node& node, std::string_view name, std::string_view signatures, Handlers handlers,
          const RpcOptions& options, Where where);
  RpcCore(const RpcCore&) = delete;
  RpcCore& operator=(const RpcCore&) = delete;
  ~RpcCore();

  [[nodiscard]] const Object& object() const { return *object_; }

  ReplyBytes call(const Request& request, Where where);
  FutureCore post(const Request& request, Where where);
  FutureCore post_until(Deadline deadline, const Request& request, Where where);
  bool has_calls(Where where);
  std::size_t serve();

 private:
  rpc::Server& manual_server();

  std::shared_ptr<Object> object_;  ///< The server of an abstract Rpc shares it.
  /// What the participants let go of. Handlers may still call through `object_` after that.
  std::optional<Object> users_;
  std::unique_ptr<rpc::Client> client_;
  std::shared_ptr<rpc::Server> server_;
  Serving serving_;
  std::optional<Thread> thread_;
  int exceptions_at_start_ = std::uncaught_exceptions();
};

}  // namespace farside::detail
