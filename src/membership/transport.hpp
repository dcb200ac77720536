#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "membership/call.hpp"
#include "membership/protocol/machine.hpp"
#include "membership/pulse.hpp"
#include "membership/reception.hpp"
#include "membership/rendezvous.hpp"

namespace farside::membership {

/// Connects a Machine to sockets and a clock. It decides nothing about membership. Not thread-safe.
///
/// Only the caller writes on a connection. So a dying process leaves nothing unread on those that
/// it made, and its kernel closes them in good order, behind their last bytes. A living node never
/// does that: it resets. A firewall can only reset too, so an orderly close proves an end.
class Transport {
 public:
  /// `admission` judges callers that want to start a job. Tags from `free_tag()` on are not used.
  Transport(Roster roster, Poller& poller, Admission admission);

  [[nodiscard]] std::int64_t free_tag() const { return 2 * std::int64_t{size_}; }

  /// For inputs, which `flush` must follow.
  Machine& machine();

  void handle(Poller::Event event);

  /// Lets the machine tick, and writes its packets. Returns when to call `maintain`.
  Clock::time_point flush();

  /// The same, and makes calls and takes pulses. Only for the thread that waits on the poller.
  Clock::time_point maintain();

  /// Whether the machine is done, and its last packets have left or have had their time.
  [[nodiscard]] bool is_drained();

 private:
  struct Outbound {
    std::optional<Call> call = {};
    Link link = {};                  ///< Once the call is answered.
    std::vector<Packet> batch = {};  ///< Empty between calls.
    bool is_remote = false;
    bool awaits_room = false;
    Pulse pulse = {};
    int stuck_beats = 0;
  };

  struct Inbound {
    Link link;
    bool has_spoken = false;  ///< Until then, its caller may hang up and live on.
  };

  void adopt_outbound(Rank rank, Link link);
  void adopt_inbound(Rank rank, Link link, bool has_spoken);
  void hear_caller(std::int64_t tag);
  void hear_callee(Rank rank, Outbound& outbound);
  bool read(Rank from);
  void write(Rank to, Outbound& outbound);
  void disconnect(Rank rank, Outbound& outbound);
  Clock::time_point pursue_calls();
  bool is_refusal_true(Rank rank);
  void take_pulse(Rank rank, Outbound& outbound);

  Rank size_;
  std::vector<std::string> places_;
  Credentials credentials_;
  std::vector<Socket> listeners_;
  Poller& poller_;
  Machine machine_;
  Reception reception_;
  std::map<Rank, Outbound> outbound_;                     ///< Their tags are their ranks.
  std::map<Rank, Inbound> inbound_;                       ///< And theirs follow.
  std::map<std::string, Clock::time_point> last_end_on_;  ///< By host.

  Time beat_;
  int beats_to_call_again_;
  Clock::time_point next_beat_ = Clock::now();
  Clock::time_point last_reading_ = Clock::now();
  Clock::time_point due_ = Clock::now();  ///< When `maintain` should next be called.
  Clock::duration running_time_{};
  std::optional<Clock::time_point> drain_until_;
};

}  // namespace farside::membership
