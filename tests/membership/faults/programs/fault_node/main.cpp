// One node of the fault suite. It runs a workload until SIGUSR1, and whenever it loses a peer it
// starts the workload afresh with those that are left. Without arguments it lists the workloads.
//
//   fault_node WORKLOAD [ORDER=NUMBER...]
//
// | order                            | the node                                          |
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
using Orders = std::map<std::string, int>;

constexpr Word kStepsInRound = 16;
constexpr std::chrono::milliseconds kHeadStart{50};  // or most victims die before anyone listens
constexpr std::chrono::milliseconds kRest{10};       // survivors leave the CPU to other trials

void say(const char* event, std::string details = {}, Clock::time_point when = Clock::now()) {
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
void die_if_ordered(const Orders& orders, const char* phase) {
  if (!orders.contains(phase)) return;
  const Clock::time_point when = Clock::now() + std::chrono::microseconds(orders.at(phase));
  say("dies", {}, when);
  sigevent event = {};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGKILL;
  const auto [seconds, rest] = std::ldiv(when.time_since_epoch().count(), std::nano::den);
  const itimerspec due = {.it_value = {seconds, rest}};
  timer_t timer = {};
  expect(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
         timer_settime(timer, TIMER_ABSTIME, &due, nullptr) == 0);
}

class Survivor {
 public:
  Survivor(Node& node, std::string workload, Orders orders)
      : node_(node), workload_(std::move(workload)), orders_(std::move(orders)) {}

  void run() {
    for (;;) {
      try {
        work(regroup());
        return examine_the_past();
      } catch (const PeerError& error) {
        if (error.rank() == node_.rank() || orders_.contains("give_up")) throw;
        say("lost", std::to_string(error.rank()) + ' ' + error.what());
        expect(std::ranges::count(node_.failed_ranks(), error.rank()) == 1, "it is listed");
        expect(++errors_ <= 4 * node_.size(), "an acknowledged failure does not come back");
      }
    }
  }

 private:
  struct Era {
    Team team;
    std::unique_ptr<Workload> workload;
  };

  /// Nodes that know of the same failures come to the same name.
  Team regroup() {
    if (!orders_.contains("give_up")) lost_ = node_.acknowledge_failures();
    for (const Rank rank : lost_) node_.evict(rank);
    examine_the_past();
    Team team = {node_};
    for (Rank rank = 0; rank < node_.size(); ++rank) {
      if (std::ranges::count(lost_, rank) != 0) continue;
      team.members.push_back(rank);
      team.name += std::to_string(rank) + '-';
    }
    return team;
  }

  void examine_the_past() const {
    for (const Era& era : eras_) {
      for (const Rank rank : lost_) {
        if (era.team.has(rank)) era.workload->examine(rank);
      }
    }
  }

  /// After each round the first member says whether that was the last.
  void work(const Team& team) {
    Barrier barrier(node_, team.name + "round", {team.members});
    const Region<Word> last_round(node_, team.name + "last", 1, {team.members});
    Workload& workload = *eras_.emplace_back(Era{team, workloads().at(workload_)(team)}).workload;
    Word steps = 0;
    for (Word round = 1;; ++round) {
      while (steps < round * kStepsInRound) workload.step(++steps);
      if (team.index() == 0 && told_to_stop()) {
        for (const Rank rank : team.members) node_.put(last_round.on(rank), round);
      }
      barrier.arrive_and_wait();
      if (round == 1) settle_in(team);
      if (last_round.local().load() == round) return;
      if (!lost_.empty()) std::this_thread::sleep_for(kRest);
    }
  }

  void settle_in(const Team& team) const {
    say("works", team.name);
    if (!lost_.empty()) return;
    die_if_ordered(orders_, "die_working");
    if (!orders_.contains("busy")) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(orders_.at("busy")));
    say("returns");
  }

  Node& node_;
  std::string workload_;
  Orders orders_;
  Ranks lost_;
  int errors_ = 0;
  std::list<Era> eras_;
};

void take_part(Node& node, const std::string& workload, const Orders& orders) {
  const auto evict_when_told = [&] {
    const sigset_t order = signal_set({SIGUSR2});
    while (sigwaitinfo(&order, nullptr) < 0) continue;
    node.evict(orders.at("evict"));
  };
  std::optional<Thread> evictor;
  if (orders.contains("evict")) evictor = node.spawn(evict_when_told);
  Survivor survivor(node, workload, orders);
  survivor.run();
  die_if_ordered(orders, "die_leaving");
}

int run_node(const std::string& workload, const Orders& orders) try {
  JobOptions options;
  if (orders.contains("join_timeout")) {
    options.join_timeout = std::chrono::milliseconds(orders.at("join_timeout"));
  }
  if (orders.contains("die_joining")) std::this_thread::sleep_for(kHeadStart);
  die_if_ordered(orders, "die_joining");
  Job job(options);
  try {
    take_part(job.node(), workload, orders);
  } catch (const std::exception& error) {
    job.fail(error.what());
    throw;
  }
  job.finish();
  say("finished");
  if (orders.contains("die_leaving")) pause();
  return 0;
} catch (const ExpectationError& error) {
  say("wrong", error.what());
  return 1;
} catch (const Error& error) {
  say("failed", error.what());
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
  faults::Orders orders;
  for (const std::string order : std::span(argv + 2, argv + argc)) {
    const std::size_t equals = order.find('=');
    orders[order.substr(0, equals)] = std::stoi(order.substr(equals + 1));
  }
  const sigset_t from_the_test = faults::signal_set({SIGUSR1, SIGUSR2});
  pthread_sigmask(SIG_BLOCK, &from_the_test, nullptr);
  return faults::run_node(argv[1], orders);
}
