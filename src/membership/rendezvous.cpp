// The three ways in which nodes find rank 0: by the job's name on one machine, at a given address,
// or through a launcher.

#include "membership/rendezvous.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>
#include <system_error>
#include <thread>

#include "base/system.hpp"
#include "farside/error.hpp"
#include "membership/startup.hpp"

namespace farside::membership {
namespace {

constexpr std::size_t kMaxAddresses = 16;

Address chosen_address(const JoinRequest& me) {
  const std::vector<Address> found = Address::of_interfaces(me.address);
  if (!found.empty()) return found.front();
  throw UsageError(
      fmt::format("FARSIDE_ADDRESS is \"{}\"; set it to the name or IP address of an interface of "
                  "this host that is up",
                  me.address));
}

Socket must_listen_at(const Address& address, const JoinRequest& me) {
  Socket listener = listen_at(address, me.secret);
  if (!listener) base::throw_system_error("listen for the other nodes");
  return listener;
}

JoinResult start_job(const JoinRequest& me, Startup::Plan plan) {
  JoinResult joined = Startup(me, std::move(plan)).run();
  if (!me.address.empty()) joined.address = chosen_address(me).host();
  return joined;
}

/// Each node listens at a random name, so that only the rendezvous can clash with the next job.
JoinResult join_on_this_machine(const JoinRequest& me, std::string_view name) {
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
  return start_job(me, std::move(plan));
}

/// A name may come to exist, or to mean this machine, only after the node has started.
Socket listen_at_rendezvous(const JoinRequest& me, Clock::time_point deadline) {
  const auto [host, port] = base::split_host_port(me.rendezvous);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    const std::vector<Address> addresses = me.address.empty()
                                               ? Address::resolve(me.rendezvous)
                                               : std::vector{chosen_address(me).with_port(port)};
    std::string last_error = "the name is not known";
    bool final = false;
    for (const Address& address : addresses) {
      if (Socket listener = listen_at(address, me.secret)) return listener;
      const int error = errno;
      const bool elsewhere = error == EADDRNOTAVAIL || error == EAFNOSUPPORT;
      last_error = elsewhere ? fmt::format("{} is not an address of this host", address.host())
                             : std::generic_category().message(error);
      final = !elsewhere || address.host() == host;
      if (final) break;
    }
    if (!final && Clock::now() < deadline) continue;
    throw UsageError(
        fmt::format("rank 0 cannot listen at {}: {}; start one rank 0, on that host and with a "
                    "free port, or set its FARSIDE_ADDRESS",
                    me.rendezvous, last_error));
  }
}

/// The addresses as text, with spaces between.
std::string to_list(const std::vector<Address>& addresses, int port) {
  std::string list;
  for (const Address& address : addresses) {
    list += (list.empty() ? "" : " ") + address.with_port(port).to_string();
  }
  return list;
}

/// Drops addresses that this machine has too, as on a container bridge: they would lead back here.
std::string without_own(const std::string& addresses, const std::vector<Address>& own) {
  std::string rest;
  std::istringstream list(addresses);
  for (std::string text; list >> text;) {
    if (std::ranges::count(own, base::split_host_port(text).host, &Address::host) > 0) continue;
    rest += (rest.empty() ? "" : " ") + text;
  }
  return rest.empty() ? addresses : rest;
}

JoinResult join_across_machines(const JoinRequest& me, const AllGather& gather,
                                const std::vector<std::string>& machines) {
  std::vector<Address> own =
      me.address.empty() ? Address::of_interfaces() : std::vector{chosen_address(me)};
  if (own.empty()) {
    throw ResourceError("the job spans hosts, but only loopback is up here; bring up an interface");
  }
  if (own.size() > kMaxAddresses) own.erase(own.begin() + kMaxAddresses, own.end());
  const char* anywhere = own.front().family() == AF_INET ? "0.0.0.0:1" : "[::]:1";
  Socket listener = must_listen_at(
      own.size() == 1 ? own.front() : Address::resolve(anywhere).at(0).with_port(0), me);
  std::vector<std::string> table = gather(to_list(own, Address::near_end(listener.get()).port()));
  for (std::size_t rank = 0; rank < table.size(); ++rank) {
    if (machines.at(rank) != machines.at(static_cast<std::size_t>(me.rank))) {
      table[rank] = without_own(table[rank], own);
    }
  }
  Startup::Plan plan = {Clock::now() + me.timeout, table.at(0), table};
  plan.listeners.push_back(std::move(listener));
  return start_job(me, std::move(plan));
}

}  // namespace

JoinResult join(const JoinRequest& request) {
  if (request.size == 1) return {.node_infos = {request.node_info}};
  if (request.rendezvous.empty()) return join_on_this_machine(request, request.job);
  Startup::Plan plan = {Clock::now() + request.timeout, request.rendezvous};
  if (request.rank == 0) {
    plan.listeners.push_back(listen_at_rendezvous(request, plan.deadline));
  } else if (!request.address.empty()) {
    plan.listeners.push_back(must_listen_at(chosen_address(request), request));
  }
  return start_job(request, std::move(plan));
}

JoinResult join(const JoinRequest& request, const AllGather& gather) {
  if (request.size == 1) return {.node_infos = {request.node_info}};
  std::string network = base::network_identity();
  if (network.empty()) network = new_nonce();  // so that it equals no other node's
  std::vector<std::string> machines = gather(fmt::format("{:016x}{}", new_token(), network));
  constexpr std::size_t kTokenDigits = 16;
  const std::string token = machines.at(0).substr(0, kTokenDigits);
  for (std::string& machine : machines) machine.erase(0, kTokenDigits);
  if (std::ranges::count(machines, machines.front()) < request.size) {
    return join_across_machines(request, gather, machines);
  }
  return join_on_this_machine(request, token);
}

}  // namespace farside::membership
