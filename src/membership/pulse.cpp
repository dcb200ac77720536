#include "membership/pulse.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstddef>
#include <utility>

namespace farside::membership {
namespace {

constexpr int kMaxUnansweredProbes = 2;

struct Connection {
  bool in_flight;
  bool reader_is_behind;
  std::uint64_t acknowledged;
};

Connection inspect(int socket) {
  tcp_info info = {};
  socklen_t size = sizeof info;
  getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  const bool knows_window = size > offsetof(tcp_info, tcpi_snd_wnd);  // since Linux 5.4
  const bool window_shut = knows_window ? info.tcpi_snd_wnd == 0 : info.tcpi_unacked == 0;
  return {.in_flight = info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0,
          .reader_is_behind = window_shut && info.tcpi_probes <= kMaxUnansweredProbes,
          .acknowledged = info.tcpi_bytes_acked};
}

}  // namespace

bool Pulse::take(int socket) {
  const Connection now = inspect(socket);
  const bool progress = std::exchange(acknowledged_, now.acknowledged) != now.acknowledged;
  silence_ = !now.in_flight || progress || now.reader_is_behind ? 0 : silence_ + 1;
  return !now.in_flight;
}

bool has_bytes_in_flight(int socket) { return inspect(socket).in_flight; }

}  // namespace farside::membership
