// A node with a mesh and no fabric. It joins as the environment says, and prints a line when it has
// and for each peer that goes. On SIGUSR1 it sends each peer more than a socket holds, and on
// SIGUSR2 it leaves the job. An argument is the id of a user for it to become.

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "membership/mesh.hpp"
#include "runtime/options.hpp"

namespace farside {
namespace {

void print(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

class Printer : public membership::Mesh::Listener {
 public:
  explicit Printer(const membership::Mesh& mesh) : mesh_(mesh) {}

  void on_message(Rank /*from*/, std::string_view /*message*/) override {}
  std::string on_question(Rank /*from*/, std::string_view /*question*/) override { return {}; }
  void on_departure(Rank rank) override { print(fmt::format("{}: {}", rank, mesh_.cause(rank))); }

 private:
  const membership::Mesh& mesh_;
};

void serve() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  sigaddset(&signals, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  membership::Mesh mesh(membership::join(runtime::join_request_of(runtime::complete({}))));
  Printer printer(mesh);
  print("joined at " + mesh.address());
  mesh.start(printer);
  const std::string message(512 << 10, 'x');
  for (int signal = 0; sigwait(&signals, &signal) == 0 && signal == SIGUSR1;) {
    for (int i = 0; i < 24 * mesh.size(); ++i) mesh.send(i % mesh.size(), message);
  }
  mesh.say_goodbye();
  mesh.stop();
}

}  // namespace
}  // namespace farside

int main(int argc, char** argv) try {
  if (argc > 1 && setuid(static_cast<uid_t>(std::atoi(argv[1]))) != 0) return 2;
  farside::serve();
  return 0;
} catch (const std::exception& error) {
  farside::print(error.what());
  return 1;
}
