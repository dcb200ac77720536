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

/// A node's presence on the network: a listener, and the two queues that all its connections
/// share. Nothing moves unless somebody reads those. Not thread-safe.
class Port {
 public:
  /// News of a connection.
  struct Event {
    enum class Kind : std::uint8_t { kKnock, kConnected, kUnreachable, kClosed };

    Kind kind = Kind::kClosed;
    fid_t endpoint = nullptr;  ///< To compare with: it may have been closed since.
    std::string cause = {};
    Handle<fi_info> caller = {};  ///< Of a knock, which is for `accept` or `reject`.
    Pass pass = {};
  };

  /// A send or a receive that has ended.
  struct Completion {
    void* context;
    int error;
  };

  /// Listens on `address` alone. Throws ResourceError.
  Port(const std::string& address, bool may_peek);

  /// What `dial` takes on another node.
  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::size_t inject_limit() const { return offer_->tx_attr->inject_size; }

  /// True if a receive that succeeds has no completion.
  [[nodiscard]] bool peeks() const { return peeks_; }

  /// These two throw ResourceError, and do not wait: an event tells the outcome. `dial` returns
  /// null if the network has no way there at present.
  Handle<fid_ep> dial(std::string_view name, const Pass& pass);
  Handle<fid_ep> accept(fi_info& caller);
  void reject(const fi_info& caller);

  std::optional<Event> next_event();
  /// Valid until the next call.
  std::span<const Completion> next_completions();

  /// Readable when the queue needs reading, and maybe at other times; the second only after
  /// `may_sleep` has said yes.
  [[nodiscard]] int event_descriptor() const { return event_descriptor_; }
  [[nodiscard]] int completion_descriptor() const { return completion_descriptor_; }
  /// It may receive, and if the port peeks it says yes all the same.
  bool may_sleep() { return is_settled(completions_->fid); }

 private:
  static constexpr std::size_t kCompletionsAtOnce = 16;

  Handle<fid_ep> open_endpoint(fi_info& info);
  bool is_settled(fid& queue);

  Handle<fi_info> offer_;
  bool peeks_;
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
