// A node for kernel_test.cpp. After each step it prints a line, and waits for SIGUSR1.

#include <csignal>
#include <farside/farside.hpp>
#include <iostream>

int main() {
  sigset_t go;
  sigemptyset(&go);
  sigaddset(&go, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &go, nullptr);
  const auto pause_after = [&](const char* step) {
    std::cout << step << "\n" << std::flush;
    int signal = 0;
    sigwait(&go, &signal);
  };

  return farside::run([&](farside::Node& node) {
    const farside::Topology topology(node.size(), 2);
    {
      farside::KvStore store(
          node, "store", {.entries_per_host = 64, .bytes_per_host = 4096, .topology = topology});
      const farside::Barrier unused(node, "unused");
      for (farside::Rank peer = 0; peer < node.size(); ++peer) node.global_fence(peer);
      pause_after("built");

      for (int i = 0; i < 12; ++i) store.put(store.key_for(node.rank(), std::to_string(i)), "x");
      node.global_fence();
      pause_after("wrote its own keys");

      if (node.rank() == 0) store.for_each_on(3, [](auto /*key*/, auto /*value*/) {});
    }
    node.global_fence();
    pause_after("strayed once, and let go");
  });
}
