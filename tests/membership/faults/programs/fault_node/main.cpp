// One node of the fault suite. It runs a workload until SIGUSR1, and whenever it loses a peer it
// starts the workload afresh with those that are left. Without arguments it lists the workloads.
//
//   fault_node WORKLOAD [NAME=NUMBER...]
//
// | name                             | the node                                          |
// | die_joining, _working, _leaving  | gets SIGKILL so many microseconds into that phase |
// | busy                             | makes no call for so many milliseconds            |
// | evict                            | evicts that rank on SIGUSR2                       |
// | give_up                          | ends at the first error                           |
// | join_timeout                     | waits so many milliseconds for the others         |
//
// Each line that it prints is an event, the steady clock in nanoseconds, and details.

#include <unistd.h>

#include <csignal>
#include <ctime>
#include <iostream>
#include <list>
#include <optional>
#include <thread>

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

using Clock = std::chrono::steady_clock;
using Arguments = std::map<std::string, int>;

constexpr Word kStepsInRound = 16;
constexpr std::chrono::milliseconds kHeadStart{50};  // or most victims die before anyone listens
constexpr std::chrono::milliseconds kRest{10};       // survivors leave the CPU to other trials

void print_event(const char* event, std::string details = {},
                 Clock::time_point when = Clock::now()) {
  std::ranges::replace(details, '\n', ' ');
  std::cout << event << ' ' << when.time_since_epoch().count() << ' ' << details << std::endl;
}

sigset_t signal_set(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

bool told_to_stop() {
  sigset_t pending;
  sigpending(&pending);
  return sigismember(&pending, SIGUSR1) == 1;
}

/// The kernel sends the signal, so it strikes at any instruction, and within a phase that is brief.
void schedule_death(const Arguments& arguments, const char* phase) {
  if (!arguments.contains(phase)) return;
  const Clock::time_point when = Clock::now() + std::chrono::microseconds(arguments.at(phase));
  print_event("dies", {}, when);
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  const auto [seconds, rest] = std::ldiv(when.time_since_epoch().count(), std::nano::den);
  const itimerspec due = {.it_value = {seconds, rest}};
  timer_t timer = {};
  expect(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
         timer_settime(timer, TIMER_ABSTIME, &due, nullptr) == 0);
}

/// Runs the workload, and starts it afresh with the remaining nodes after each failure.
class Survivor {
 public:
  Survivor(Node& node, std::string workload, Arguments arguments)
      : node_(node), workload_(std::move(workload)), arguments_(std::move(arguments)) {}

  void run() {
    for (;;) {
      try {
        work(regroup());
        return examine_generations();
      } catch (const PeerError& error) {
        if (error.rank() == node_.rank() || arguments_.contains("give_up")) throw;
        print_event("lost", std::to_string(error.rank()) + ' ' + error.what());
        expect(std::ranges::count(node_.failed_ranks(), error.rank()) == 1, "it is listed");
        expect(++errors_ <= 4 * node_.size(), "an acknowledged failure does not come back");
      }
    }
  }

 private:
  /// One team, and the objects that it built.
  struct Generation {
    Team team;
    std::unique_ptr<Workload> workload;
  };

  /// Nodes that know of the same failures come to the same name.
  Team regroup() {
    if (!arguments_.contains("give_up")) lost_ = node_.acknowledge_failures();
    for (const Rank rank : lost_) node_.evict(rank);
    examine_generations();
    Team team = {node_};
    for (Rank rank = 0; rank < node_.size(); ++rank) {
      if (std::ranges::count(lost_, rank) != 0) continue;
      team.members.push_back(rank);
      team.name += std::to_string(rank) + '-';
    }
    return team;
  }

  void examine_generations() const {
    for (const Generation& generation : generations_) {
      for (const Rank rank : lost_) {
        if (generation.team.has(rank)) generation.workload->examine(rank);
      }
    }
  }

  /// After each round the first member says whether that was the last.
  void work(const Team& team) {
    Barrier barrier(node_, team.name + "round", {team.members});
    const Region<Word> last_round(node_, team.name + "last", 1, {team.members});
    Workload& workload =
        *generations_.emplace_back(Generation{team, workloads().at(workload_)(team)}).workload;
    Word steps = 0;
    for (Word round = 1;; ++round) {
      while (steps < round * kStepsInRound) workload.step(++steps);
      if (team.index() == 0 && told_to_stop()) {
        for (const Rank rank : team.members) node_.put(last_round.on(rank), round);
      }
      barrier.arrive_and_wait();
      if (round == 1) on_first_round(team);
      if (last_round.local().load() == round) return;
      if (!lost_.empty()) std::this_thread::sleep_for(kRest);
    }
  }

  void on_first_round(const Team& team) const {
    print_event("works", team.name);
    if (!lost_.empty()) return;
    schedule_death(arguments_, "die_working");
    if (!arguments_.contains("busy")) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(arguments_.at("busy")));
    print_event("returns");
  }

  Node& node_;
  std::string workload_;
  Arguments arguments_;
  Ranks lost_;
  int errors_ = 0;
  std::list<Generation> generations_;
};

void run_workload(Node& node, const std::string& workload, const Arguments& arguments) {
  const auto evict_when_told = [&] {
    const sigset_t signals = signal_set({SIGUSR2});
    while (sigwaitinfo(&signals, nullptr) < 0) continue;
    node.evict(arguments.at("evict"));
  };
  std::optional<Thread> evictor;
  if (arguments.contains("evict")) evictor = node.spawn(evict_when_told);
  Survivor survivor(node, workload, arguments);
  survivor.run();
  schedule_death(arguments, "die_leaving");
}

int run_node(const std::string& workload, const Arguments& arguments) try {
  JobOptions options;
  if (arguments.contains("join_timeout")) {
    options.join_timeout = std::chrono::milliseconds(arguments.at("join_timeout"));
  }
  if (arguments.contains("die_joining")) std::this_thread::sleep_for(kHeadStart);
  schedule_death(arguments, "die_joining");
  Job job(options);
  try {
    run_workload(job.node(), workload, arguments);
  } catch (const std::exception& error) {
    job.fail(error.what());
    throw;
  }
  job.finish();
  print_event("finished");
  if (arguments.contains("die_leaving")) pause();
  return 0;
} catch (const ExpectationError& error) {
  print_event("wrong", error.what());
  return 1;
} catch (const Error& error) {
  print_event("failed", error.what());
  return 1;
}

}  // namespace
}  // namespace farside::faults

int main(int argc, char** argv) {
  namespace faults = farside::faults;
  if (argc == 1) {
    for (const auto& [name, make] : faults::workloads()) std::cout << name << '\n';
    return 0;
  }
  faults::Arguments arguments;
  for (const std::string argument : std::span(argv + 2, argv + argc)) {
    const std::size_t equals = argument.find('=');
    arguments[argument.substr(0, equals)] = std::stoi(argument.substr(equals + 1));
  }
  const sigset_t from_the_test = faults::signal_set({SIGUSR1, SIGUSR2});
  pthread_sigmask(SIG_BLOCK, &from_the_test, nullptr);
  return faults::run_node(argv[1], arguments);
}
