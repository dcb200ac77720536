#pragma once

// What the wrappers share. A `nic::Lock` guards it.

#include <deque>
#include <map>
#include <optional>
#include <set>

#include "fabric/verbs/fake/fake.hpp"
#include "nic/verbs/nic.hpp"

namespace farside::fake {

/// One of the NIC's cards, made to look as `looks` says.
struct Host : nic::Card {
  Host(const fake::Card& its_looks, std::uint16_t address);

  fake::Card looks;
  int thread_domains = 0;
};

inline Host& host_of(const ibv_context* context) { return *static_cast<Host*>(context->device); }

struct Refusal {
  int accepted = 0;
  int error = 0;
  int times = 0;
};

/// What `reset` forgets.
struct Scenario {
  std::optional<std::vector<ibv_device*>> listed;  ///< Unset for one default card.
  std::set<ibv_context*> contexts;
  std::uint64_t locked_posts = 0;
  ibv_fork_status fork_status = IBV_FORK_UNNEEDED;
  bool too_late_for_fork_init = false;
  /// Where regions on demand start, known by their first size. They go while the job runs.
  std::set<const void*> reservations;
  std::function<int(bool)> resolve;
  Refusal refusal;
  std::optional<std::string> log;
};

struct Network : Scenario {
  Network();

  std::deque<Host> hosts;
  verbs_context unwrapped = {};
  std::uint64_t pairs_made = 0;
  std::size_t locked_bytes = 0;
  std::map<std::uint32_t, std::uint64_t> last_reads;  ///< Of each queue pair, atomics included.
  std::map<std::uint32_t, std::deque<std::uint64_t*>> results_to_swap;
  std::vector<std::string> violations;
};

Network& network();

/// Records a violation, and returns EINVAL, which it also leaves in errno.
int violation(std::string_view what);

int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused);
int poll_cq(ibv_cq* cq, int most, ibv_wc* entries);

}  // namespace farside::fake
