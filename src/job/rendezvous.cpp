#include "job/rendezvous.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <tuple>

#include "base/ranks.hpp"
#include "base/wire.hpp"
#include "farside/error.hpp"

namespace farside::job {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

base::Descriptor new_socket() {
  base::Descriptor fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd) base::throw_system_error("open a socket");
  return fd;
}

bool is_same_user(const base::Descriptor& connection) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

/// Each node calls the ranks below it and is called by those above.
class Meeting {
 public:
  explicit Meeting(const Invitation& invitation)
      : me_(invitation),
        terms_(fmt::format("{} nodes, {}", me_.size, me_.terms)),
        deadline_(Clock::now() + me_.timeout),
        links_(static_cast<std::size_t>(me_.size)) {}

  Roster hold() && {
    const std::string hello =
        base::Writer().number(static_cast<std::uint64_t>(me_.rank)).text(terms_).take();
    {
      const base::Descriptor listener = listen_as_me();
      for (Rank rank = 0; rank < me_.rank; ++rank) (link(rank) = call(rank)).send(hello);
      for (Rank rank = me_.rank + 1; rank < me_.size; ++rank) admit_one(listener, hello);
    }
    // Only now that the listener is closed, so that no caller's next job can reach it.
    for (Rank rank = me_.rank + 1; rank < me_.size; ++rank) link(rank).send(hello);
    for (Rank rank = 0; rank < me_.rank; ++rank) {
      const std::optional<std::string> reply = hear(link(rank));
      if (!reply) throw PeerError(rank, "it gave up while the job was starting");
      std::ignore = agree(*reply);
    }
    return {me_.rank, std::move(links_)};
  }

 private:
  Link& link(Rank rank) { return links_[static_cast<std::size_t>(rank)]; }

  /// Calls `bind` or `connect` with a rank's address.
  template <class Use>
  bool with_address(const base::Descriptor& fd, Rank rank, Use use) const {
    sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
    const std::size_t size = fmt::format("farside/{}/{}/{}", geteuid(), me_.job, rank)
                                 .copy(&address.sun_path[1], sizeof address.sun_path - 1);
    return use(fd.get(), reinterpret_cast<const sockaddr*>(&address),
               static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + size)) == 0;
  }

  [[nodiscard]] base::Descriptor listen_as_me() const {
    base::Descriptor fd = new_socket();
    if (with_address(fd, me_.rank, bind) && listen(fd.get(), me_.size) == 0) return fd;
    if (errno != EADDRINUSE) base::throw_system_error("listen for the other nodes");
    throw UsageError(fmt::format("job \"{}\" has a rank {} already; give each node its own rank",
                                 me_.job, me_.rank));
  }

  Link call(Rank rank) {
    for (auto nap = 100us;; nap = std::min<std::chrono::microseconds>(2 * nap, 20ms)) {
      base::Descriptor fd = new_socket();
      if (with_address(fd, rank, connect) && is_same_user(fd)) return Link(std::move(fd));
      if (Clock::now() > deadline_) time_out({rank});
      std::this_thread::sleep_for(nap);
    }
  }

  void admit_one(const base::Descriptor& listener, std::string_view hello) {
    for (;;) {
      await_input(listener.get());
      base::Descriptor fd(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!fd && (errno == EMFILE || errno == ENFILE)) base::throw_system_error("admit a node");
      if (!fd || !is_same_user(fd)) continue;
      Link caller(std::move(fd));
      const std::optional<std::string> greeting = hear(caller);
      if (!greeting) continue;
      try {
        link(agree(*greeting)) = std::move(caller);
        return;
      } catch (const UsageError&) {
        caller.send(hello);  // so that it can say what is wrong too
        throw;
      }
    }
  }

  /// Returns the rank that said hello.
  [[nodiscard]] Rank agree(std::string_view hello) const {
    base::Reader reader(hello);
    const std::uint64_t rank = reader.number();
    const std::string_view terms = reader.text();
    if (terms != terms_ || rank >= links_.size()) {
      throw UsageError(
          fmt::format("the nodes disagree on the job: rank {} has {}, but rank {} has {}; start "
                      "them all with the same build and options",
                      me_.rank, terms_, rank, terms));
    }
    return static_cast<Rank>(rank);
  }

  /// Nothing if the peer hangs up first.
  std::optional<std::string> hear(Link& from) {
    for (;;) {
      if (std::optional<std::string> message = from.next()) return message;
      await_input(from.fd());
      if (!from.receive()) return std::nullopt;
    }
  }

  void await_input(int fd) {
    pollfd wanted = {.fd = fd, .events = POLLIN, .revents = 0};
    while (poll(&wanted, 1, 50) <= 0) {
      if (Clock::now() < deadline_) continue;
      Ranks absent;
      for (Rank rank = 0; rank < me_.size; ++rank) {
        if (rank != me_.rank && (!link(rank) || link(rank).fd() == fd)) absent.push_back(rank);
      }
      time_out(absent);
    }
  }

  [[noreturn]] void time_out(const Ranks& absent) const {
    throw Error(
        fmt::format("{} did not join job \"{}\" within {} ms; start all {} nodes, or raise "
                    "JobOptions::join_timeout",
                    base::format_ranks(absent), me_.job, me_.timeout.count(), me_.size));
  }

  const Invitation& me_;
  std::string terms_;
  Clock::time_point deadline_;
  std::vector<Link> links_;
};

}  // namespace

Roster meet(const Invitation& invitation) {
  if (invitation.size == 1) return {0, std::vector<Link>(1)};
  return Meeting(invitation).hold();
}

}  // namespace farside::job
