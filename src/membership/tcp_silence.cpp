#include "membership/tcp_silence.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstddef>
#include <utility>

namespace farside::membership {
namespace {

using namespace std::chrono_literals;

constexpr auto kProbeInterval = 1s;
/// For the kernel's coarse timers, and a round trip.
constexpr auto kProbeSlack = 500ms;
constexpr int kMostProbes = 127;

/// TCP_CLOSE. <netinet/tcp.h> has it, but cannot be included beside <linux/tcp.h>.
constexpr int kClosedState = 7;

struct TcpState {
  bool is_closed;
  bool in_flight;
  bool window_shut;
  std::uint64_t acknowledged;
  std::chrono::milliseconds quiet;
};

TcpState inspect(int socket) {
  tcp_info info = {};
  socklen_t size = sizeof info;
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  const bool knows_window = size > offsetof(tcp_info, tcpi_snd_wnd);  // since Linux 5.4
  // What is left of a window may be too small for the segment that waits.
  const bool window_shut =
      knows_window ? info.tcpi_snd_wnd == 0 ||
                         (info.tcpi_unacked == 0 && info.tcpi_snd_wnd < info.tcpi_notsent_bytes)
                   : info.tcpi_unacked == 0;
  return {.is_closed = info.tcpi_state == kClosedState,
          .in_flight = info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0,
          .window_shut = window_shut,
          .acknowledged = info.tcpi_bytes_acked,
          .quiet = 1ms * std::min(info.tcpi_last_ack_recv, info.tcpi_last_data_recv)};
}

}  // namespace

void keep_alive(int socket) {
  const auto set = [&](int level, int option, int value) {
    return setsockopt(socket, level, option, &value, sizeof value) == 0;
  };
  if (!set(IPPROTO_TCP, TCP_KEEPIDLE, kProbeInterval.count())) return;
  set(IPPROTO_TCP, TCP_KEEPINTVL, kProbeInterval.count());
  set(IPPROTO_TCP, TCP_KEEPCNT, kMostProbes);
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
}

std::chrono::milliseconds silence_of_idle(int socket) {
  const std::chrono::milliseconds overdue = inspect(socket).quiet - kProbeInterval;
  return overdue > kProbeSlack ? overdue : 0ms;
}

bool has_bytes_in_flight(int socket) { return inspect(socket).in_flight; }

bool is_reset(int socket) { return inspect(socket).is_closed; }

AckMonitor::State AckMonitor::poll(int socket) {
  const TcpState now = inspect(socket);
  const bool progress = std::exchange(acknowledged_, now.acknowledged) != now.acknowledged;
  if (!now.in_flight) return State::kIdle;
  if (progress) return State::kMoving;
  return now.window_shut ? State::kBlocked : State::kStuck;
}

}  // namespace farside::membership
