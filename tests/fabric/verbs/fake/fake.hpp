#pragma once

// The software NIC of `farside emulate`, linked into the program and made to look like other cards,
// for tests of the verbs fabric. They can also set its pace, and make it fail.
//
// It is hostile, and also lets requests overtake unfenced atomics, as verbs allows. What breaks a
// rule of verbs, or can break one of the memory model, is recorded as a violation. Thread-safe.

#include <infiniband/verbs.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace farside::fake {

struct Card {
  std::string name = "fake0";
  ibv_transport_type transport = IBV_TRANSPORT_IB;
  std::uint32_t vendor = 0x15b3;
  bool permitted = true;  ///< False if opening it fails.
  bool active = true;
  bool ethernet = true;
  /// On Ethernet, the only GID that routes. 0 and 1 are link-local, and the rest are holes.
  int gid_index = 3;
  ibv_mtu mtu = IBV_MTU_4096;
  int read_depth = 16;
  std::uint32_t inline_limit = 256;
  std::uint32_t max_message = std::uint32_t{1} << 30;
  bool atomics = true;
  bool swaps_replies = false;  ///< An atomic's old value comes back in the other byte order.
  bool swaps_targets = false;  ///< Atomics take memory to be in the other byte order.
  bool counts_memlock = false;
  std::uint32_t part = 0x101b;  ///< ConnectX-6.
  /// Writes into it land newest first, and reads pass them, until an atomic comes. Results of its
  /// own reads arrive newest first.
  bool reorders = false;
  bool says_in_order = !reorders;  ///< What `ibv_query_qp_data_in_order` answers.
  bool relaxed_only = false;       ///< It refuses a region without relaxed ordering.
  int max_qp = 1 << 17;
  int thread_domains = 512;
  std::uint8_t subnet = 0;  ///< On InfiniBand, the end of its subnet prefix.
  std::vector<std::uint16_t> pkeys = {0xffff};
};

/// The cards that are listed from now on. Each is a host of its own; earlier ones stay reachable.
void plug(const std::vector<Card>& cards);

enum class Pace : std::uint8_t {
  kFree,     ///< That of `--hostile`.
  kLazy,     ///< Requests start only when polled for, and writes land only when they must.
  kStalled,  ///< Nothing moves.
};
void set_pace(Pace pace);

/// Carries out everything that has been posted, whatever the pace.
void settle();

/// Each queue pair that has requests waiting fails its oldest with `status`, and flushes the rest.
void fail_busy_queue_pairs(ibv_wc_status status);

/// The completion queues that exist fall silent, and say why in an asynchronous event.
void overrun_completion_queues();

/// After `accepted` more requests, the next `times` are refused with `error`.
void refuse(int accepted, int error, int times = 1);

/// As if the network had just dropped everything for this long: the queue pairs that have requests
/// waiting, and whose retries would have run out, fail.
void simulate_outage(std::chrono::seconds length);

/// From now on, each resolution of an address calls this, with no lock held, and fails with what it
/// returns unless that is 0. It is told whether the queue pair is one that lets peers in.
void resolve_with(std::function<int(bool responder)> resolve);

/// As on a kernel that does not copy pinned pages at a fork. Registering memory is then a violation
/// until `ibv_fork_init`, which fails if it is `too_late`.
void need_fork_init(bool too_late);

/// How many posts since `reset` have had to lock their queue pair, for want of a thread domain.
std::uint64_t locked_posts();

/// The sum of the lengths of all the memory regions, which is what counts against the memlock
/// limit.
std::size_t registered_bytes();

/// Records what is posted from now on.
void start_log();

/// What was posted since, such as "write+inline read+fence+signal". "empty" is a write of nothing.
std::string take_log();

/// How many queue pairs this process has made, those that are gone included.
std::uint64_t queue_pairs_made();

std::vector<std::string> take_violations();

/// Back to one default card at a free pace. A device that is still open is a violation.
void reset();

/// True while this thread is posting or polling.
bool inside();

}  // namespace farside::fake
