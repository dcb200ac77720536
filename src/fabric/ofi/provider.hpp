#pragma once

// Loading libfabric, and opening its TCP provider.

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "fabric/ofi/protocol.hpp"

namespace farside::fabric::ofi {

/// The few functions that libfabric exports. All its others are inline, and go through a handle.
struct Library {
  decltype(fi_version)* version;
  decltype(fi_getinfo)* getinfo;
  decltype(fi_dupinfo)* dupinfo;
  decltype(fi_freeinfo)* freeinfo;
  decltype(fi_fabric)* fabric;
  const char* (*strerror)(int);
};

/// Loads libfabric on first use. Throws ResourceError.
const Library& library();

/// Throws ResourceError, "cannot <action>: ...", if libfabric's `result` is an error.
void require(ssize_t result, std::string_view action);

/// Closes each kind of libfabric object.
struct Release {
  void operator()(fi_info* info) const { library().freeinfo(info); }
  void operator()(auto* object) const { fi_close(&object->fid); }
};

template <class T>
using Handle = std::unique_ptr<T, Release>;

inline constexpr std::string_view kProvider = "tcp";

/// Lists, best first, how that provider can carry ordered messages over connections from `address`,
/// or from any address if it is empty. Throws ResourceError if it cannot.
Handle<fi_info> find_offers(const std::string& address);

/// Lists all that every provider offers.
Handle<fi_info> all_offers();

/// A node's open instance of libfabric's provider: a listener, and the event and completion queues
/// that all its connections share. Nothing moves unless somebody reads those. Not thread-safe.
class Provider {
 public:
  /// A change in the state of a connection.
  struct Event {
    enum class Kind : std::uint8_t { kIncoming, kConnected, kUnreachable, kClosed };

    Kind kind = Kind::kClosed;
    fid_t endpoint = nullptr;  ///< Only for comparing, since it may have been closed.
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

  /// `connect` and `accept` do not wait: an event tells the outcome. Both throw ResourceError.
  /// `connect` returns null if the address is unreachable at present.
  Handle<fid_ep> connect(std::string_view name, const Token& token);
  Handle<fid_ep> accept(fi_info& caller);
  void reject(const fi_info& caller);

  std::optional<Event> next_event();
  /// Valid until the next call.
  std::span<const Completion> next_completions();

  /// Each is readable when its queue needs reading, and maybe at other times. For completions that
  /// holds only after `may_sleep` has returned true.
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
