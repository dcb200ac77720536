#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "membership/connect.hpp"
#include "membership/protocol/machine.hpp"
#include "membership/rendezvous.hpp"
#include "membership/tcp_silence.hpp"

namespace farside::membership {

/// Connects a Machine to sockets and a clock. It decides nothing about membership. Not thread-safe.
///
/// Only the node that connected writes on a link. So a dying process leaves nothing unread on those
/// that it made, and its kernel closes them in good order, behind their last bytes. A living node
/// never does that: it resets. A firewall can only reset too, so an orderly close proves an end.
///
/// Each link between machines carries a heartbeat of 4 bytes, 32 times in each failure time-out. If
/// a stopped peer's buffer is full, TCP's keep-alive probes stand in, which adds up to 1.5 s.
class Transport {
 public:
  /// `admission` decides on callers that want to start a job. Tags from `free_tag()` on are not
  /// used.
  Transport(JoinResult joined, Poller& poller, AdmissionCheck admission);

  [[nodiscard]] std::int64_t free_tag() const { return 2 * std::int64_t{size_}; }

  /// Returns the state machine, with its clock advanced. `flush` must follow any input to it.
  Machine& machine();

  void handle(Poller::Event event);

  /// Lets the state machine tick, and writes its packets. Returns when to call `maintain`.
  Clock::time_point flush();

  /// The same, and dials and sends heartbeats. Only for the thread that waits on the poller.
  Clock::time_point maintain();

  /// Whether the state machine is done, and its last packets have left or have timed out.
  [[nodiscard]] bool is_drained();

 private:
  struct Outbound {
    std::optional<Dialer> dialer = {};
    Link link = {};                  ///< Once the dialer has connected.
    std::vector<Packet> batch = {};  ///< Empty between calls.
    bool is_remote = false;
    bool awaits_room = false;
    AckMonitor acks = {};
    int stuck_heartbeats = 0;
  };

  struct Inbound {
    Link link;
    bool has_sent = false;  ///< Until then, a close may only be a dialer giving up.
  };

  void adopt_outbound(Rank rank, Link link);
  void adopt_inbound(Rank rank, Link link, bool has_sent);
  void on_acceptor_event(std::int64_t tag);
  void on_dialer_event(Rank rank, Outbound& outbound);
  bool read(Rank from);
  void write(Rank to, Outbound& outbound);
  void disconnect(Rank rank, Outbound& outbound);
  Clock::time_point advance_dialers();
  bool refusal_proves_end(Rank rank);
  void check_liveness(Rank rank, Outbound& outbound);
  void report_unacknowledged();

  Rank size_;
  std::vector<std::string> addresses_;
  Credentials credentials_;
  std::vector<Socket> listeners_;
  Poller& poller_;
  Machine machine_;
  Acceptor acceptor_;
  std::map<Rank, Outbound> outbound_;                     ///< The poller's tag is the rank.
  std::map<Rank, Inbound> inbound_;                       ///< The tag is `size_` plus the rank.
  std::map<std::string, Clock::time_point> last_end_on_;  ///< By IP address.

  Time heartbeat_;
  int heartbeats_to_redial_;
  Clock::time_point next_heartbeat_ = Clock::now();
  Clock::time_point last_reading_ = Clock::now();
  Clock::time_point due_ = Clock::now();  ///< When `maintain` should next be called.
  Clock::duration running_time_{};
  std::optional<Clock::time_point> drain_until_;
};

}  // namespace farside::membership
