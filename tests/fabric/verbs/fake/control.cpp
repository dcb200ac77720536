// What a test can do to the network.

#include <cerrno>
#include <chrono>
#include <utility>

#include "base/threads.hpp"
#include "fabric/verbs/fake/state.hpp"

namespace farside::fake {
namespace {

thread_local bool visiting = false;

void move_everything() {
  for (Pair* pair : std::exchange(network().busy, {})) {
    advance(*pair);
    land(*pair);
  }
}

void keep_moving(const std::stop_token& stop, Network& net) {
  const auto has_work = [&] { return net.pace == Pace::kFree && !net.busy.empty(); };
  std::unique_lock lock(net.mutex);
  while (net.wake.wait(lock, stop, has_work)) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(20));  // time for a race to show
    lock.lock();
    if (has_work()) move_everything();
  }
}

}  // namespace

Network& network() {
  static Network instance;
  return instance;
}

NetworkLock::NetworkLock() {
  visiting = true;
  Network& net = network();
  net.mutex.lock();
  if (!net.progress_thread.joinable()) {
    const base::LibraryThreads named;  // or it would count as a thread that may end a deadlock
    net.progress_thread = std::jthread(keep_moving, std::ref(net));
  }
}

NetworkLock::~NetworkLock() {
  Network& net = network();
  if (net.pace == Pace::kFree && !net.busy.empty()) net.wake.notify_one();
  net.mutex.unlock();
  visiting = false;
}

bool inside() { return visiting; }

int violation(std::string what) {
  constexpr std::size_t kMostKept = 20;
  if (network().violations.size() < kMostKept) network().violations.push_back(std::move(what));
  return errno = EINVAL;
}

void plug(const std::vector<Card>& cards) {
  const NetworkLock network_lock;
  list_cards(cards);
}

void set_pace(Pace pace) {
  const NetworkLock network_lock;
  network().pace = pace;
}

void settle() {
  const NetworkLock network_lock;
  move_everything();
}

void fail_busy_queue_pairs(ibv_wc_status status) {
  const NetworkLock network_lock;
  for (Pair* pair : network().busy) {
    if (!pair->waiting.empty()) fail(*pair, status);
  }
}

void overrun_completion_queues() {
  const NetworkLock network_lock;
  for (const auto& [number, pair] : network().pairs) overrun(queue_of(*pair));
}

void refuse(int accepted, int error, int times) {
  const NetworkLock network_lock;
  network().refusal = {accepted, error, times};
}

void simulate_outage(std::chrono::seconds length) {
  const NetworkLock network_lock;
  for (Pair* pair : network().busy) {
    const std::chrono::nanoseconds interval(std::int64_t{4096} << pair->attributes.timeout);
    const auto last_try = interval * pair->attributes.retry_cnt;
    if (!pair->waiting.empty() && last_try < length) fail(*pair, IBV_WC_RETRY_EXC_ERR);
  }
}

void resolve_with(std::function<int(bool responder)> resolve) {
  const NetworkLock network_lock;
  network().resolve = std::move(resolve);
}

void need_fork_init(bool too_late) {
  const NetworkLock network_lock;
  network().fork_status = IBV_FORK_DISABLED;
  network().too_late_for_fork_init = too_late;
}

std::uint64_t locked_posts() {
  const NetworkLock network_lock;
  return network().locked_posts;
}

void start_log() {
  const NetworkLock network_lock;
  network().log = "";
}

std::string take_log() {
  const NetworkLock network_lock;
  return std::exchange(network().log, "").value_or("");
}

std::uint64_t queue_pairs_made() {
  const NetworkLock network_lock;
  return network().pairs_made;
}

std::vector<std::string> take_violations() {
  const NetworkLock network_lock;
  return std::exchange(network().violations, {});
}

void reset() {
  const NetworkLock network_lock;
  Network& net = network();
  if (!std::exchange(net.contexts, {}).empty()) violation("a device was left open");
  net.pace = Pace::kFree;
  net.listed.reset();
  net.refusal = {};
  net.resolve = nullptr;
  net.fork_status = IBV_FORK_UNNEEDED;
  net.too_late_for_fork_init = false;
  net.locked_posts = 0;
  net.log.reset();
}

}  // namespace farside::fake
