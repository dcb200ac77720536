#include "support/hosts.hpp"

#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <stdexcept>

namespace farside::testing {
namespace {

namespace fs = std::filesystem;
using std::to_string;

constexpr const char* kHostScript = FARSIDE_SOURCE_DIR "/tests/support/host";

/// Anyone but root becomes root in a user namespace, which owns the switch and the hosts.
bool needs_user_namespace() { return geteuid() != 0; }

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Words enter(pid_t keeper) {
  const Words words = {"nsenter", "--target", to_string(keeper), "--net", "--mount", "--uts"};
  return needs_user_namespace() ? words + Words{"--user", "--preserve-credentials"} : words;
}

Words unshare_all() { return {"unshare", "--net", "--mount", "--uts"}; }

Words unshare_switch() {
  return needs_user_namespace() ? unshare_all() + Words{"--map-root-user"} : unshare_all();
}

std::string drop(const std::string& from, const std::string& to) {
  const std::string rule = "add rule bridge switch cuts iifname \"";
  return rule + from + "\" oifname \"" + to + "\" drop\n" + rule + to + "\" oifname \"" + from +
         "\" drop\n";
}

}  // namespace

Hosts::Keeper::Keeper(Words unshare, const Words& role)
    : process_(std::move(unshare) + Words{"setpriv", "--pdeathsig", "TERM", kHostScript} + role) {}

Hosts::Keeper::~Keeper() {
  kill(pid(), SIGTERM);
  comes_true([&] { return process_state(pid()) == 'X'; });
}

void Hosts::Keeper::await_ready() const {
  const std::string line = process_.await_lines(1).front();
  if (line != "ready") throw std::runtime_error("cannot make a host: " + line);
}

std::optional<std::string> Hosts::obstacle() {
  static const std::optional<std::string> why = []() -> std::optional<std::string> {
    try {
      const Outcome probe = run_command(unshare_switch() + Words{"true"});
      if (probe.status != 0) return "no namespaces are allowed here: " + probe.err;
      Hosts(1).isolate(0);
      return std::nullopt;
    } catch (const std::exception& error) {
      return error.what();
    }
  }();
  return why;
}

Hosts::Hosts(int count) : switch_(unshare_switch(), {"switch"}) {
  switch_.await_ready();
  for (int host = 0; host < count; ++host) {
    hosts_.emplace_back(enter(switch_.pid()) + unshare_all(),
                        Words{"host", to_string(host), to_string(count), to_string(switch_.pid())});
  }
  for (const Keeper& host : hosts_) host.await_ready();
}

std::string Hosts::name(int host) { return "host" + to_string(host); }
std::string Hosts::address(int host) { return "10.77.0." + to_string(host + 1); }

Words Hosts::on(int host, const Words& command) const {
  return enter(hosts_.at(host).pid()) + Words{"env", "-C", fs::current_path()} + command;
}

std::string Hosts::agent() const {
  std::string keepers;
  for (const Keeper& host : hosts_) keepers += to_string(host.pid()) + ",";
  return std::string(kHostScript) + " agent " + keepers;
}

void Hosts::cut(int host, int other) const { filter(drop(name(host), name(other))); }
void Hosts::isolate(int host) const { filter(drop(name(host), "host*")); }
void Hosts::heal() const { filter("flush chain bridge switch cuts\n"); }

void Hosts::filter(const std::string& rules) const {
  const Outcome outcome = run_command(enter(switch_.pid()) + Words{kHostScript, "filter", rules});
  if (outcome.status != 0) throw std::runtime_error("nft failed: " + outcome.err);
}

std::vector<pid_t> Hosts::processes() const {
  const auto network = [](const fs::path& process) {
    std::error_code gone;
    return fs::read_symlink(process / "ns/net", gone);
  };
  std::vector<pid_t> found;
  for (const Keeper& host : hosts_) {
    const fs::path wanted = network("/proc/" + to_string(host.pid()));
    for (const fs::directory_entry& process : fs::directory_iterator("/proc")) {
      const pid_t pid = std::atoi(process.path().filename().c_str());
      if (pid != 0 && network(process) == wanted && getpgid(pid) != host.pid())
        found.push_back(pid);
    }
  }
  return found;
}

}  // namespace farside::testing
