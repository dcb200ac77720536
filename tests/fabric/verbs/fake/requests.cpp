// The fabric's rules for requests, and what a test can do to those under way.

#include "fabric/verbs/fake/state.hpp"

namespace farside::fake {
namespace {

thread_local bool visiting = false;

bool has(const ibv_send_wr& work, ibv_send_flags flag) { return (work.send_flags & flag) != 0; }

void record(std::string& log, const ibv_send_wr& work) {
  if (!log.empty()) log += ' ';
  if (nic::is_write(work.opcode)) {
    log += work.num_sge == 0 ? "empty" : "write";
  } else {
    log += nic::is_atomic(work.opcode) ? "atomic" : "read";
  }
  if (has(work, IBV_SEND_INLINE)) log += "+inline";
  if (has(work, IBV_SEND_FENCE)) log += "+fence";
  if (has(work, IBV_SEND_SIGNALED)) log += "+signal";
}

/// Verbs allows all that this refuses. Returns an error number, or 0.
int check_rules(const nic::QueuePair& pair, const ibv_send_wr& work) {
  if (work.num_sge == 0) return 0;
  const ibv_sge& local = *work.sg_list;
  const bool is_inline = has(work, IBV_SEND_INLINE);
  if (local.length == 0) return violation("a range of length 0");
  if (is_inline && !nic::is_write(work.opcode)) return violation("only a write can be inline");
  // The memory model forbids it, since no read of the source pushes the result out.
  if (is_inline && network().last_reads[pair.qp_num] > pair.requester.freed) {
    return violation("inline data behind an outstanding read");
  }
  // Each packet is a transfer of its own, and all but the last are as long as the MTU.
  if (local.length > nic::bytes_of(pair.attributes.path_mtu) &&
      (work.wr.rdma.remote_addr % 8 != 0 || (!is_inline && local.addr % 8 != 0))) {
    violation("a word is split between two packets");
  }
  return 0;
}

/// Returns an error number, or 0.
int admit(const nic::QueuePair& pair, ibv_send_wr& work) {
  const nic::Lock lock;
  Network& net = network();
  if (net.refusal.times > 0 && net.refusal.accepted-- <= 0) {
    --net.refusal.times;
    return net.refusal.error;
  }
  if (const int error = check_rules(pair, work); error != 0) return error;
  if (nic::has_result(work.opcode)) net.last_reads[pair.qp_num] = pair.requester.posted + 1;
  if (net.log) record(*net.log, work);
  if (!nic::is_atomic(work.opcode)) return 0;
  const Card& card = host_of(pair.qp_base.context).looks;
  if (card.swaps_targets)
    work.wr.atomic.compare_add = __builtin_bswap64(work.wr.atomic.compare_add);
  if (card.swaps_replies) {
    net.results_to_swap[pair.qp_num].push_back(
        reinterpret_cast<std::uint64_t*>(work.sg_list->addr));
  }
  return 0;
}

void change_pace(nic::Pace pace) {
  nic::Nic& own = nic::nic();
  own.pace = pace;
  for (const auto& [number, pair] : own.pairs) own.wake(*pair);
  own.run();
}

void fail_if_busy(const std::function<ibv_wc_status(const ibv_qp_attr&)>& status_for) {
  const nic::Lock lock;
  for (const auto& [number, pair] : nic::nic().pairs) {
    const ibv_wc_status status = status_for(pair->attributes);
    if (!pair->requester.requests.empty() && status != IBV_WC_SUCCESS) nic::fail(*pair, status);
  }
}

}  // namespace

Network::Network() {
  nic::nic().pace = nic::Pace::kHostile;
  nic::nic().reports.listener = [](nic::Mistake mistake, std::string_view what) {
    if (mistake == nic::Mistake::kMisuse) violation(what);
  };
}

Network& network() {
  static auto* const instance = new Network();  // The NIC's thread outlives `main`.
  return *instance;
}

int violation(std::string_view what) {
  constexpr std::size_t kMostKept = 20;
  if (network().violations.size() < kMostKept) network().violations.emplace_back(what);
  return errno = EINVAL;
}

int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused) {
  visiting = true;
  if (nic::domain_of(qp->pd).thread == nullptr) {
    const nic::Lock lock;
    ++network().locked_posts;
  }
  int error = 0;
  for (ibv_send_wr* next = first; next != nullptr && error == 0; next = next->next) {
    ibv_send_wr work = *next;
    work.next = nullptr;
    error = admit(nic::pair_of(qp), work);
    if (error == 0) error = network().unwrapped.context.ops.post_send(qp, &work, refused);
    if (error != 0) *refused = next;
  }
  visiting = false;
  return error;
}

int poll_cq(ibv_cq* cq, int most, ibv_wc* entries) {
  visiting = true;
  const int count = network().unwrapped.context.ops.poll_cq(cq, most, entries);
  for (const ibv_wc& entry :
       std::span(entries, host_of(cq->context).looks.swaps_replies ? count : 0)) {
    if (entry.opcode != IBV_WC_FETCH_ADD && entry.opcode != IBV_WC_COMP_SWAP) continue;
    const nic::Lock lock;
    std::deque<std::uint64_t*>& results = network().results_to_swap[entry.qp_num];
    *results.front() = __builtin_bswap64(*results.front());
    results.pop_front();
  }
  visiting = false;
  return count;
}

bool inside() { return visiting; }

void set_pace(Pace pace) {
  const nic::Lock lock;
  network();
  constexpr std::array kPaces = {nic::Pace::kHostile, nic::Pace::kLazy, nic::Pace::kStalled};
  change_pace(kPaces.at(static_cast<std::size_t>(pace)));
}

void settle() {
  const nic::Lock lock;
  const nic::Pace former = nic::nic().pace;
  change_pace(nic::Pace::kSettling);
  nic::nic().pace = former;
}

void fail_busy_queue_pairs(ibv_wc_status status) {
  fail_if_busy([=](const ibv_qp_attr& /*attributes*/) { return status; });
}

void simulate_outage(std::chrono::seconds length) {
  fail_if_busy([=](const ibv_qp_attr& attributes) {
    const std::chrono::nanoseconds interval(std::int64_t{4096} << attributes.timeout);
    return interval * attributes.retry_cnt < length ? IBV_WC_RETRY_EXC_ERR : IBV_WC_SUCCESS;
  });
}

void overrun_completion_queues() {
  const nic::Lock lock;
  for (const auto& [number, pair] : nic::nic().pairs)
    nic::queue_of(pair->qp_base.send_cq).overrun();
}

void refuse(int accepted, int error, int times) {
  const nic::Lock lock;
  network().refusal = {accepted, error, times};
}

void resolve_with(std::function<int(bool responder)> resolve) {
  const nic::Lock lock;
  network().resolve = std::move(resolve);
}

void need_fork_init(bool too_late) {
  const nic::Lock lock;
  network().fork_status = IBV_FORK_DISABLED;
  network().too_late_for_fork_init = too_late;
}

std::uint64_t locked_posts() {
  const nic::Lock lock;
  return network().locked_posts;
}

std::size_t registered_bytes() {
  const nic::Lock lock;
  return network().locked_bytes;
}

void start_log() {
  const nic::Lock lock;
  network().log = "";
}

std::string take_log() {
  const nic::Lock lock;
  return std::exchange(network().log, "").value_or("");
}

std::uint64_t queue_pairs_made() {
  const nic::Lock lock;
  return network().pairs_made;
}

std::vector<std::string> take_violations() {
  const nic::Lock lock;
  return std::exchange(network().violations, {});
}

void reset() {
  const nic::Lock lock;
  if (!network().contexts.empty()) violation("a device was left open");
  static_cast<Scenario&>(network()) = {};
  change_pace(nic::Pace::kHostile);
}

}  // namespace farside::fake

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
decltype(ibv_get_async_event) __real_ibv_get_async_event;

// A long wait looks for events, and the NIC then does its pending work on that thread.
int __wrap_ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  farside::fake::visiting = true;
  const int result = __real_ibv_get_async_event(context, event);
  farside::fake::visiting = false;
  return result;
}
}
// NOLINTEND(readability-identifier-naming)
