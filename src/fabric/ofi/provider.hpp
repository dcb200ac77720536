#pragma once

#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "fabric/ofi/library.hpp"
#include "fabric/ofi/protocol.hpp"

namespace farside::fabric::ofi {

/// A node's open instance of libfabric's provider: a listener, and the event and completion queues
/// that all its connections share. Nothing moves unless somebody reads those. Not thread-safe.
class Provider {
 public:
  /// A change in the state of a connection.
  struct Event {
    enum class Kind : std::uint8_t { kIncoming, kConnected, kUnreachable, kClosed };

    Kind kind = Kind::kClosed;
    fid_t endpoint = nullptr;  ///< To compare with: it may have been closed since.
    std::string cause = {};
    Handle<fi_info> caller = {};  ///< Of an incoming request, for `accept` or `reject`.
    Token token = {};
  };

  /// A send or a receive that has ended.
  struct Completion {
    void* context;
    int error;
  };

  /// Listens on `address` alone. Throws ResourceError.
  Provider(const std::string& address, bool may_poll_buffers);

  /// The listener's address, for another node's `connect`.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::size_t inject_limit() const { return offer_->tx_attr->inject_size; }

  /// True if a successful receive has no completion, so that its buffer must be polled.
  [[nodiscard]] bool polls_buffers() const { return polls_buffers_; }

  /// These two throw ResourceError, and do not wait: an event tells the outcome. `connect` returns
  /// null if the address is unreachable at present.
  Handle<fid_ep> connect(std::string_view name, const Token& token);
  Handle<fid_ep> accept(fi_info& caller);
  void reject(const fi_info& caller);

  std::optional<Event> next_event();
  /// Valid until the next call.
  std::span<const Completion> next_completions();

  /// Readable when the queue needs reading, and maybe at other times; the second only after
  /// `may_sleep` has said yes.
  [[nodiscard]] int event_descriptor() const { return event_descriptor_; }
  [[nodiscard]] int completion_descriptor() const { return completion_descriptor_; }
  /// True if no completion is waiting. The call may receive a message, and if buffers are polled it
  /// returns true all the same.
  bool may_sleep() { return is_drained(completions_->fid); }

 private:
  static constexpr std::size_t kCompletionsAtOnce = 16;

  Handle<fid_ep> open_endpoint(fi_info& info);
  bool is_drained(fid& queue);

  Handle<fi_info> offer_;
  bool polls_buffers_;
  Handle<fid_fabric> fabric_;
  Handle<fid_eq> events_;
  Handle<fid_domain> domain_;
  Handle<fid_cq> completions_;
  Handle<fid_pep> listener_;
  int event_descriptor_ = -1;
  int completion_descriptor_ = -1;
  std::array<Completion, kCompletionsAtOnce> batch_ = {};
};

}  // namespace farside::fabric::ofi
