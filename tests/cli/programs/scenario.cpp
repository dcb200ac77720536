// Jobs that behave or misbehave on request: `scenario NAME...` runs each in turn.

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <farside/core.hpp>
#include <fstream>
#include <functional>
#include <map>
#include <string>

namespace {

using farside::Node;
using farside::Region;
using farside::Word;

void meet(Node& node) {
  Region<Word> arrivals(node, "arrivals");
  node.fetch_add(arrivals.on(0), 1);
  if (node.rank() != 0) return;
  node.await([&] { return arrivals.local().load() == static_cast<Word>(node.size()); });
  std::printf("%d met\n", node.size());
}

/// Node 1 does `mistake` while the others wait for a put that never comes.
std::function<void(Node&)> on_node_1(void (*mistake)(Node&, const Region<Word>&)) {
  return [mistake](Node& node) {
    const Region<Word> flag(node, "flag");
    std::printf("%d\n", getpid());
    std::fflush(stdout);
    if (node.rank() == 1) mistake(node, flag);
    node.await([&] { return flag.local().load() != 0; });
  };
}

/// Outlives the second for which the launcher spares any survivor.
void survive(Node& node) {
  try {
    const Region<Word> flag(node, "flag");  // node 1 may die before the others have left this
    if (node.rank() == 1) raise(SIGKILL);
    node.await([] { return false; });
  } catch (const farside::PeerError&) {
    node.acknowledge(1);
  }
  usleep(1'500'000);
  std::puts("went on");
}

/// Returns once the signal has taken hold.
void stop(pid_t process) {
  kill(process, SIGSTOP);
  for (std::string stat; stat.find(") T") == std::string::npos; usleep(1000)) {
    if (!std::getline(std::ifstream("/proc/" + std::to_string(process) + "/stat"), stat)) return;
  }
}

void evict_stopped(Node& node) {
  if (node.rank() == 2) return;
  const Region<Word> word(node, "word", 1, {.participants = {0, 1}});
  if (node.rank() == 1) {
    for (;;) node.put(word.on(0), static_cast<Word>(getpid()));
  }
  node.await([&] { return word.local().load() != 0; });
  stop(static_cast<pid_t>(word.local().load()));
  node.evict(1);
  word.local().store(0);
  usleep(50'000);
  if (word.local().load() == 0) std::puts("nothing landed");
}

std::map<std::string, std::function<void(Node&)>> scenarios() {
  return {
      {"meet", meet},
      {"survives", survive},
      {"evicts-stopped", evict_stopped},
      {"wait", on_node_1([](auto&, auto&) {})},
      {"killed", on_node_1([](auto&, auto&) { raise(SIGKILL); })},
      {"exits", on_node_1([](auto&, auto&) { std::_Exit(0); })},
      {"throws", on_node_1([](auto&, auto&) { throw std::runtime_error("out of\ncheese"); })},
      {"bad-rank", on_node_1([](auto& node, auto& flag) { node.put(flag.on(77), 1); })},
      {"bad-index", on_node_1([](auto& node, auto& flag) { node.put(flag.on(0, 55), 1); })},
      {"name-twice", on_node_1([](auto& node, auto&) { Region<Word>(node, "flag"); })},
      {"never-built", on_node_1([](auto& node, auto&) { Region<Word>(node, "lonely"); })},
      {"disagree", [](Node& node) { Region<Word>(node, "table", node.rank() == 1 ? 222 : 111); }},
      {"huge", [](Node& node) { Region<char>(node, "huge", std::size_t{1} << 41); }},
  };
}

}  // namespace

int main(int argc, char** argv) {
  const auto all = scenarios();
  for (int i = 1; i < argc; ++i) {
    if (const int status = farside::run(all.at(argv[i])); status != 0) return status;
  }
}
