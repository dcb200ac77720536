#pragma once

#include <arpa/inet.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "cli/bench/harness.hpp"

namespace farside::cli::bench {

/// A Redis of this process's own: on a free loopback port and the second CPU, without persistence.
class RedisServer {
 public:
  RedisServer() : port_(free_port()), pid_(fork()) {
    validate(pid_ >= 0, "cannot fork");
    if (pid_ > 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pin(1);
    execl(REDIS_SERVER, REDIS_SERVER, "--bind", "127.0.0.1", "--port",
          std::to_string(port_).c_str(), "--save", "", "--appendonly", "no", "--dbfilename",
          "farside-none.rdb", "--logfile", "/dev/null", nullptr);
    _exit(1);
  }
  RedisServer(const RedisServer&) = delete;
  RedisServer& operator=(const RedisServer&) = delete;
  ~RedisServer() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] pid_t pid() const { return pid_; }

 private:
  static int free_port() {
    const int probe = socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    const bool bound = bind(probe, generic, size) == 0 && getsockname(probe, generic, &size) == 0;
    close(probe);
    validate(bound, "there is no free port on loopback");
    return ntohs(address.sin_port);
  }

  int port_;
  pid_t pid_;
};

}  // namespace farside::cli::bench
