// The three ways in which nodes learn where to meet.

#include "membership/rendezvous.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <system_error>
#include <thread>

#include "base/host_identity.hpp"
#include "farside/error.hpp"
#include "membership/startup.hpp"

namespace farside::membership {
namespace {

constexpr std::size_t kMaxAddresses = 16;

Roster alone(const Invitation& me) { return {.cards = {me.card}}; }

Address chosen_address(const Invitation& me) {
  const std::vector<Address> found = Address::of_interfaces(me.address);
  if (!found.empty()) return found.front();
  throw UsageError(
      fmt::format("FARSIDE_ADDRESS is \"{}\"; set it to the name or IP address of an interface of "
                  "this host that is up",
                  me.address));
}

Socket must_listen_at(const Address& address, const Invitation& me) {
  Socket listener = listen_at(address, me.secret);
  if (!listener) base::throw_system_error("listen for the other nodes");
  return listener;
}

Roster meet_at(const Invitation& me, Startup::Plan plan) {
  Roster roster = Startup(me, std::move(plan)).run();
  if (!me.address.empty()) roster.address = chosen_address(me).host();
  return roster;
}

/// Only the rendezvous has a name that the next job may want.
Roster meet_on_this_machine(const Invitation& me, std::string_view name) {
  const std::string rendezvous = fmt::format("@farside/{}/{}/0", geteuid(), name);
  const std::string own = fmt::format("@farside/{}/{}/{:016x}", geteuid(), name, new_token());
  Startup::Plan plan = {.deadline = Clock::now() + me.timeout, .rendezvous = rendezvous};
  plan.listeners.push_back(must_listen_at(Address::resolve(own).front(), me));
  if (me.rank == 0) {
    Socket listener = listen_at(Address::resolve(rendezvous).front(), me.secret);
    if (!listener && errno != EADDRINUSE) base::throw_system_error("listen for the other nodes");
    if (!listener) {
      throw UsageError(
          fmt::format("job \"{}\" has a rank 0 already; give each node its own rank", me.job));
    }
    plan.listeners.push_back(std::move(listener));
  }
  return meet_at(me, std::move(plan));
}

/// A name may come to exist, or to mean this host, only after the node has started.
Socket listen_at_rendezvous(const Invitation& me, Clock::time_point deadline) {
  const auto [host, port] = split_place(me.rendezvous);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    const std::vector<Address> addresses = me.address.empty()
                                               ? Address::resolve(me.rendezvous)
                                               : std::vector{chosen_address(me).with_port(port)};
    std::string trouble = "the name is not known";
    bool final = false;
    for (const Address& address : addresses) {
      if (Socket listener = listen_at(address, me.secret)) return listener;
      const int error = errno;
      const bool elsewhere = error == EADDRNOTAVAIL || error == EAFNOSUPPORT;
      trouble = elsewhere ? fmt::format("{} is not an address of this host", address.host())
                          : std::generic_category().message(error);
      final = !elsewhere || address.host() == host;
      if (final) break;
    }
    if (!final && Clock::now() < deadline) continue;
    throw UsageError(
        fmt::format("rank 0 cannot listen at {}: {}; start one rank 0, on that host and with a "
                    "free port, or set its FARSIDE_ADDRESS",
                    me.rendezvous, trouble));
  }
}

std::string places_of(const std::vector<Address>& addresses, int port) {
  std::string places;
  for (const Address& address : addresses) {
    places += (places.empty() ? "" : " ") + address.with_port(port).place();
  }
  return places;
}

/// Another host's address that this host has too, as on a container bridge, leads back here.
std::string without_own(const std::string& places, const std::vector<Address>& own) {
  std::string rest;
  std::istringstream words(places);
  for (std::string place; words >> place;) {
    if (std::ranges::count(own, split_place(place).host, &Address::host) > 0) continue;
    rest += (rest.empty() ? "" : " ") + place;
  }
  return rest.empty() ? places : rest;
}

Roster meet_across_hosts(const Invitation& me, Exchange& exchange,
                         const std::vector<std::string>& hosts) {
  std::vector<Address> own =
      me.address.empty() ? Address::of_interfaces() : std::vector{chosen_address(me)};
  if (own.empty()) {
    throw ResourceError("the job spans hosts, but only loopback is up here; bring up an interface");
  }
  if (own.size() > kMaxAddresses) own.erase(own.begin() + kMaxAddresses, own.end());
  const char* anywhere = own.front().family() == AF_INET ? "0.0.0.0:1" : "[::]:1";
  Socket listener = must_listen_at(
      own.size() == 1 ? own.front() : Address::resolve(anywhere).at(0).with_port(0), me);
  std::vector<std::string> table =
      exchange.gather(places_of(own, Address::near_end(listener.get()).port()));
  for (std::size_t rank = 0; rank < table.size(); ++rank) {
    if (hosts.at(rank) != hosts.at(static_cast<std::size_t>(me.rank))) {
      table[rank] = without_own(table[rank], own);
    }
  }
  Startup::Plan plan = {Clock::now() + me.timeout, table.at(0), table};
  plan.listeners.push_back(std::move(listener));
  return meet_at(me, std::move(plan));
}

}  // namespace

Roster meet(const Invitation& invitation) {
  if (invitation.size == 1) return alone(invitation);
  if (invitation.rendezvous.empty()) return meet_on_this_machine(invitation, invitation.job);
  Startup::Plan plan = {Clock::now() + invitation.timeout, invitation.rendezvous};
  if (invitation.rank == 0) {
    plan.listeners.push_back(listen_at_rendezvous(invitation, plan.deadline));
  } else if (!invitation.address.empty()) {
    plan.listeners.push_back(must_listen_at(chosen_address(invitation), invitation));
  }
  return meet_at(invitation, std::move(plan));
}

Roster meet(const Invitation& invitation, Exchange& exchange) {
  if (invitation.size == 1) return alone(invitation);
  Invitation me = invitation;
  if (me.secret.empty()) me.secret = exchange.secret();
  std::string network = base::network_identity();
  if (network.empty()) network = new_nonce();  // so that it passes for no other node's
  std::vector<std::string> hosts = exchange.gather(fmt::format("{:016x}{}", new_token(), network));
  constexpr std::size_t kTokenDigits = 16;
  const std::string token = hosts.at(0).substr(0, kTokenDigits);
  for (std::string& host : hosts) host.erase(0, kTokenDigits);
  if (std::ranges::count(hosts, hosts.front()) < me.size) {
    return meet_across_hosts(me, exchange, hosts);
  }
  return meet_on_this_machine(me, token);
}

}  // namespace farside::membership
