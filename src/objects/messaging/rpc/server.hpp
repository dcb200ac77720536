#pragma once

// Runs the handlers of an Rpc, and sees that each call gets exactly one answer.

#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "farside/region.hpp"
#include "objects/messaging/rpc/transport.hpp"

namespace farside::rpc {

/// One thread serves. Others may call only what says so.
class Server : public std::enable_shared_from_this<Server> {
 public:
  Server(Node& node, detail::Handlers handlers, std::unique_ptr<Transport> transport);

  /// Makes the calling thread the one that serves. False if another is.
  [[nodiscard]] bool claim();

  [[nodiscard]] bool has_calls() const;
  /// Returns how many handlers it ran. Inside one, it does nothing.
  std::size_t serve();

  /// Serves until every participant has let go, or until `stop`.
  void run(Daemon& daemon);
  /// For another thread: `await_end` returns when `run` has.
  void stop() const { flags_.local().member(&Flags::is_stopped).store(1); }
  void await_end() const;

  /// Fails the calls that have no answer yet, and later ones. If `finishes`, it first waits until
  /// the answers that were given are sent.
  void close(bool finishes);

  // For the call whose handler is running.

  void reply(ByteSpan bytes);
  /// A Responder will answer it.
  void defer() { is_current_settled_ = true; }

  // For a Responder, on any thread.

  void answer(CallId call, Outcome outcome, ByteSpan bytes);
  void drop(CallId call) noexcept;

 private:
  /// In network memory, so that a store wakes the thread that awaits it.
  struct Flags {
    Word handed_over;  ///< Counts the answers that other threads have given.
    Word is_stopped;
    Word has_ended;
  };

  struct HandedOver {
    CallId call;
    Outcome outcome;
    std::vector<std::byte> bytes;
  };

  [[nodiscard]] bool is_serving_thread() const { return thread_ == std::this_thread::get_id(); }
  void dispatch(CallId call, std::uint8_t procedure, ByteSpan request);
  void send(CallId call, Outcome outcome, ByteSpan bytes);
  [[nodiscard]] bool has_handed_over() const;
  void send_handed_over();

  Node& node_;
  detail::Handlers handlers_;
  std::unique_ptr<Transport> transport_;
  Transport::Dispatch dispatch_;
  Buffer<Flags> flags_;
  std::thread::id thread_;

  std::optional<CallId> current_;
  bool is_current_settled_ = false;  ///< It has its answer, or a Responder has the duty.
  std::size_t handled_ = 0;

  std::mutex mutex_;
  std::vector<HandedOver> handed_over_;
  Word taken_over_ = 0;
};

}  // namespace farside::rpc
