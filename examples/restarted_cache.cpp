// A cache that answers while its application is dead. Node 0 is the executor: it owns the table's
// memory and runs the chain. The application is a process outside the job that attaches to that
// memory and writes. It is killed and restarted while the other nodes get its keys.
//
//   farside run -n 3 restarted_cache

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <farside/chain.hpp>
#include <farside/farside.hpp>
#include <iostream>
#include <string>
#include <thread>

namespace {

namespace chain = farside::chain;
using farside::Word;

constexpr chain::TableOptions kTable{.buckets = 128, .capacity = 1 << 16};
constexpr Word kKeys = 100;
constexpr int kLives = 10;

std::string key_for(Word number) { return "user:" + std::to_string(number % kKeys); }

/// One letter, repeated as often as its place in the alphabet says.
std::string value_for(Word letter) { return std::string(10 * letter + 1, char('a' + letter)); }

/// It knows nothing of the job, and does nothing special after a crash.
int application(const std::string& name) {
  const auto memory = chain::SharedMemory::attach(name);
  chain::HashTable table(memory, kTable);
  for (Word round = 0; memory.has_owner(); ++round) {
    for (Word key = 0; key < kKeys; ++key) table.set(key_for(key), value_for((round + key) % 26));
  }
  return 0;
}

/// Starts the application, and kills and restarts it as a crash and a supervisor would.
void start_and_kill_application(std::string name) {
  std::string program = "/proc/self/exe";
  std::string role = "application";
  const std::array<char*, 4> command = {program.data(), role.data(), name.data(), nullptr};
  pid_t pid = 0;
  farside::expect(posix_spawn(&pid, command[0], nullptr, nullptr, command.data(), environ) == 0);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  kill(pid, SIGKILL);
  int status = 0;
  waitpid(pid, &status, 0);
  farside::expect(WIFSIGNALED(status), "the application ran until it was killed");
}

void executor(farside::Node& node, const chain::Lookup& lookup, farside::Local<Word> over) {
  const auto memory = chain::SharedMemory::create("cache." + std::to_string(getpid()),
                                                  chain::HashTable::bytes_needed(kTable));
  {
    chain::HashTable table(memory, kTable);
    for (Word key = 0; key < kKeys; ++key) table.set(key_for(key), value_for(0));
  }
  chain::LookupService cache(node, "cache", lookup, {"table", memory});

  for (int life = 0; life < kLives; ++life) start_and_kill_application(memory.name());
  over.store(1);
  const chain::Counts counts = cache.service().counts();
  std::cout << "the application was killed " << kLives << " times during " << counts.calls
            << " gets, and " << counts.errors << " failed\n";
}

void client(farside::Node& node, const chain::Lookup& lookup, farside::Remote<Word> over) {
  chain::LookupService cache(node, "cache", lookup);
  for (Word key = 0; node.read(over) == 0; ++key) {
    const auto value = cache.get(key_for(key));
    farside::expect(value && *value == value_for(Word(value->at(0) - 'a')), "the value is whole");
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 3 && std::string(argv[1]) == "application") return application(argv[2]);
  if (argc != 1) {
    std::cerr << "usage: farside run -n 3 restarted_cache\n";
    return 2;
  }
  return farside::run([](farside::Node& node) {
    const auto lookup = chain::Lookup::in_table(kTable);
    const farside::Region<Word> over(node, "over");
    if (node.rank() == 0) {
      executor(node, lookup, over.local());
    } else {
      client(node, lookup, over.on(0));
    }
  });
}
