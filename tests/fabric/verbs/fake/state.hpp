#pragma once

// The state of the simulated cards, which the fake's source files share.

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "fabric/verbs/fake/fake.hpp"

namespace farside::fake {

using Bytes = std::vector<std::byte>;
struct Pair;

struct Nic : ibv_device {
  Card card;
  std::uint16_t address = 0;  ///< Its LID, and the end of its GIDs.
  Pair* locked_by = nullptr;  ///< Holds the write of the last atomic, until that lands.
  int pairs = 0;
  int thread_domains = 0;
};

struct Context : verbs_context {
  Nic* host = nullptr;
  int children = 0;
  std::deque<ibv_async_event> events;  ///< All are overruns.
};

struct ThreadDomain : ibv_td {
  int children = 0;
};

struct Domain : ibv_pd {
  Domain* protection = this;  ///< Another one, if this is a parent domain.
  ThreadDomain* thread = nullptr;
  int children = 0;
  int responders = 0;  ///< Queue pairs that let peers in.
};

struct Region : ibv_mr {
  unsigned access = 0;
};

struct Completion {
  ibv_wc entry;
  std::uint64_t frees;  ///< Polling it returns the slots of this many requests in all.
};

struct Queue : ibv_cq {
  std::deque<Completion> entries;
  std::set<Pair*> pairs;
  bool overrun = false;
  int unacknowledged = 0;
};

struct Request {
  ibv_send_wr header;
  ibv_sge local;
  std::uint64_t number;  ///< From 1.
  Bytes data;            ///< Inline data, or a result.
};

struct Write {
  std::uint64_t address;
  Bytes data;
  bool of_atomic = false;
};

struct Pair : ibv_qp {
  ibv_qp_cap capacity = {};
  ibv_qp_attr attributes = {};
  std::deque<Request> waiting;
  std::deque<Write> landing;  ///< Acknowledged, and not yet in the peer's memory.
  bool target_reorders = false;
  std::uint64_t posted = 0;
  std::uint64_t freed = 0;
  std::uint64_t last_read = 0;  ///< The number of the last read or atomic.
};

struct Refusal {
  int accepted = 0;
  int error = 0;
  int times = 0;
};

/// Every card, and the wires between them.
struct Network {
  std::mutex mutex;
  std::condition_variable_any wake;
  std::condition_variable_any acknowledged;
  Pace pace = Pace::kFree;
  std::deque<Nic> hosts;
  std::optional<std::vector<ibv_device*>> listed;  ///< Unset for one default card.
  std::set<Context*> contexts;
  std::map<std::uint32_t, Region*> regions;  ///< By lkey; the rkey is its complement.
  std::map<std::uint32_t, Pair*> pairs;
  std::set<Pair*> busy;
  std::uint32_t next_key = 0;
  std::uint32_t next_pair = 17;
  std::uint64_t pairs_made = 0;
  std::size_t locked_bytes = 0;
  std::uint64_t locked_posts = 0;
  ibv_fork_status fork_status = IBV_FORK_UNNEEDED;
  bool too_late_for_fork_init = false;
  std::function<int(bool)> resolve;
  Refusal refusal;
  std::optional<std::string> log;
  std::vector<std::string> violations;
  std::jthread progress_thread;
};

/// Holds the network's lock. Everything else here needs one.
class NetworkLock {
 public:
  NetworkLock();
  NetworkLock(const NetworkLock&) = delete;
  NetworkLock& operator=(const NetworkLock&) = delete;
  ~NetworkLock();
};

Network& network();

/// Records a violation, and returns EINVAL, which it also leaves in errno.
int violation(std::string what);

void list_cards(const std::vector<Card>& cards);
std::vector<ibv_gid_entry> gids_of(const Nic& host);

inline Context& context_of(ibv_context* context) {
  return *static_cast<Context*>(verbs_get_ctx(context));
}
inline Domain& domain_of(const Pair& pair) { return *static_cast<Domain*>(pair.pd); }
inline Nic& host_of(const Pair& pair) { return *context_of(pair.context).host; }
inline Queue& queue_of(const Pair& pair) { return *static_cast<Queue*>(pair.send_cq); }
inline bool is_write(const Request& request) { return request.header.opcode == IBV_WR_RDMA_WRITE; }
inline bool is_read(const Request& request) { return request.header.opcode == IBV_WR_RDMA_READ; }

// checks.cpp

/// The other end, if there is one and packets reach it.
Pair* peer_of(const Pair& pair);
/// What the request completes with, given its keys and bounds.
ibv_wc_status check(const Pair& pair, const Pair& peer, const Request& request);

// engine.cpp

/// Carries out and completes the waiting requests. Their writes may not have landed.
void advance(Pair& pair);
void land(Pair& pair);
/// The oldest waiting request completes with `status`, and all later ones are flushed.
void fail(Pair& pair, ibv_wc_status status);
void overrun(Queue& queue);

// resources.cpp

ibv_td* alloc_td(ibv_context* context, ibv_td_init_attr* options);
int dealloc_td(ibv_td* td);
ibv_pd* alloc_parent_domain(ibv_context* context, ibv_parent_domain_init_attr* parts);

// data_path.cpp

int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused);
int poll_cq(ibv_cq* cq, int most, ibv_wc* entries);

}  // namespace farside::fake
