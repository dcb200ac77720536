#pragma once

#include <deque>
#include <optional>
#include <string>

#include "support/command.hpp"

namespace farside::testing {

/// Machines on one Ethernet switch, made of namespaces. Each has its own name ("host0"), address
/// on eth0, /sys and /dev/shm, and shares this machine's other files and its process ids.
///
/// Nothing changes in the machine's own network. The hosts, and all that runs on them, end with
/// this object or with the thread that made it, even if that is killed.
class Hosts {
 public:
  /// Why no hosts can be made here, for `GTEST_SKIP`; nothing if they can.
  static std::optional<std::string> obstacle();

  /// Up to 254.
  explicit Hosts(int count);

  [[nodiscard]] int size() const { return static_cast<int>(hosts_.size()); }
  static std::string name(int host);
  static std::string address(int host);

  /// For `Subprocess` or `run_command`: `command` on that host, in the same process. Leading words
  /// of the form NAME=VALUE go into its environment.
  [[nodiscard]] Words on(int host, const Words& command) const;

  /// What stands in for ssh on a host: "AGENT NAME WORD..." gives the words to a shell on another.
  [[nodiscard]] std::string agent() const;

  /// Silently drops all frames between two hosts, or between one and all others.
  void cut(int host, int other) const;
  void isolate(int host) const;
  void heal() const;

  /// The processes that run on the hosts now.
  [[nodiscard]] std::vector<pid_t> processes() const;

 private:
  /// A process that keeps namespaces alive, and empties them when it is told to end.
  class Keeper {
   public:
    Keeper(Words unshare, const Words& role);
    Keeper(const Keeper&) = delete;
    Keeper& operator=(const Keeper&) = delete;
    ~Keeper();

    [[nodiscard]] pid_t pid() const { return process_.pid(); }
    void await_ready() const;

   private:
    Subprocess process_;
  };

  void filter(const std::string& rules) const;

  Keeper switch_;
  std::deque<Keeper> hosts_;
};

}  // namespace farside::testing

#define FARSIDE_SKIP_WITHOUT_HOSTS() \
  if (const auto why = ::farside::testing::Hosts::obstacle()) GTEST_SKIP() << *why
