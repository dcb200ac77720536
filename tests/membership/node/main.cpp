// A node with a mesh and no fabric. It joins as the environment says, and prints a line when it has
// and for each peer that fails. On SIGUSR1 it sends each peer more than a socket holds.

#include <fmt/core.h>

#include <csignal>
#include <cstdio>
#include <set>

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
  void on_departure() override {
    for (const Rank rank : mesh_.failed()) {
      if (printed_.insert(rank).second) print(fmt::format("{}: {}", rank, mesh_.cause(rank)));
    }
  }

 private:
  const membership::Mesh& mesh_;
  std::set<Rank> printed_;
};

void serve() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  membership::Mesh mesh(membership::meet(runtime::invitation_of(runtime::complete({}))));
  Printer printer(mesh);
  print("joined at " + mesh.address());
  mesh.start(printer);
  const std::string message(512 << 10, 'x');
  for (int signal = 0; sigwait(&signals, &signal) == 0;) {
    for (int i = 0; i < 24 * mesh.size(); ++i) mesh.send(i % mesh.size(), message);
  }
}

}  // namespace
}  // namespace farside

int main() try { farside::serve(); } catch (const std::exception& error) {
  farside::print(error.what());
  return 1;
}
