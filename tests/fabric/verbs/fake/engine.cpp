// Carries out requests, always in the least convenient order that verbs allows.

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/words.hpp"
#include "fabric/verbs/fake/state.hpp"

namespace farside::fake {
namespace {

using Word = std::uint64_t;

constexpr std::size_t kMostUnlanded = 256;

/// Calls `move(offset, size)` on the part of a range that lies in each aligned word, last first.
template <class Move>
void backwards(std::uint64_t address, std::size_t size, Move move) {
  while (size != 0) {
    const std::size_t piece = std::min(size, (address + size - 1) % sizeof(Word) + 1);
    move(size -= piece, piece);
  }
}

Bytes load(std::uint64_t address, std::size_t size) {
  Bytes bytes(size);
  backwards(address, size, [&](std::size_t offset, std::size_t piece) {
    base::load_words(&bytes[offset], std::bit_cast<void*>(address + offset), piece);
  });
  return bytes;
}

void store(std::uint64_t address, const Bytes& bytes) {
  backwards(address, bytes.size(), [&](std::size_t offset, std::size_t piece) {
    base::store_words(std::bit_cast<void*>(address + offset), &bytes[offset], piece);
  });
}

Bytes bytes_of(Word word) { return load(std::bit_cast<std::uint64_t>(&word), sizeof word); }
Word swapped_if(bool swap, Word word) { return swap ? __builtin_bswap64(word) : word; }

/// Atomic only against other atomics on the host: its write lands later, like any other.
Bytes perform_atomic(Pair& pair, Nic& target, const ibv_send_wr& header) {
  if (target.locked_by != nullptr) land(*target.locked_by);
  target.locked_by = &pair;
  const auto& operation = header.wr.atomic;
  const bool swap = target.card.swaps_targets;
  const Word old = swapped_if(
      swap, __atomic_load_n(std::bit_cast<Word*>(operation.remote_addr), __ATOMIC_ACQUIRE));
  const bool adds = header.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
  if (adds || old == operation.compare_add) {
    const Word next = adds ? old + operation.compare_add : operation.swap;
    pair.landing.push_back({operation.remote_addr, bytes_of(swapped_if(swap, next)), true});
  }
  return bytes_of(swapped_if(host_of(pair).card.swaps_replies, old));
}

/// Nothing passes the write of an atomic, and only the oldest write can be one.
void land_atomic(Pair& pair) {
  if (pair.landing.empty() || !pair.landing.front().of_atomic) return;
  store(pair.landing.front().address, pair.landing.front().data);
  pair.landing.pop_front();
}

/// Reads and atomics happen newest first. Their results arrive in order, unless the card reorders.
void answer(Pair& pair, Nic& target, std::vector<Request*>& unanswered) {
  for (std::size_t i = unanswered.size(); i-- > 0;) {
    Request& request = *unanswered[i];
    if (is_read(request) && target.card.reorders) {
      land_atomic(pair);
    } else {
      land(pair);
    }
    request.data = is_read(request) ? load(request.header.wr.rdma.remote_addr, request.local.length)
                                    : perform_atomic(pair, target, request.header);
  }
  if (host_of(pair).card.reorders) std::ranges::reverse(unanswered);
  for (const Request* request : unanswered) store(request->local.addr, request->data);
  unanswered.clear();
}

void start(Pair& pair, Request& request, std::vector<Request*>& unanswered) {
  if (request.local.length == 0) return;  // it reaches no memory, and so pushes no write
  if (!is_write(request)) {
    unanswered.push_back(&request);
    return;
  }
  if ((request.header.send_flags & IBV_SEND_INLINE) == 0) {
    request.data = load(request.local.addr, request.local.length);
  }
  pair.landing.push_back({request.header.wr.rdma.remote_addr, std::move(request.data)});
  if (pair.landing.size() > kMostUnlanded) land(pair);
}

void complete_oldest(Pair& pair, ibv_wc_status status) {
  const Request& request = pair.waiting.front();
  Queue& queue = queue_of(pair);
  if (status != IBV_WC_SUCCESS || (request.header.send_flags & IBV_SEND_SIGNALED) != 0) {
    if (queue.entries.size() == static_cast<std::size_t>(queue.cqe) && !queue.overrun) {
      violation("a completion queue overran");
      overrun(queue);
    }
    ibv_wc entry = {};
    entry.wr_id = request.header.wr_id;
    entry.status = status;
    entry.qp_num = pair.qp_num;
    if (!queue.overrun) queue.entries.push_back({entry, request.number});
  }
  pair.waiting.pop_front();
}

}  // namespace

void advance(Pair& pair) {
  if (pair.waiting.empty()) return;
  if (pair.state == IBV_QPS_ERR) return fail(pair, IBV_WC_WR_FLUSH_ERR);
  const Pair* peer = peer_of(pair);
  if (peer == nullptr) return fail(pair, IBV_WC_RETRY_EXC_ERR);
  pair.target_reorders = host_of(*peer).card.reorders;

  std::vector<Request*> unanswered;
  ibv_wc_status status = IBV_WC_SUCCESS;
  std::size_t started = 0;
  for (Request& request : pair.waiting) {
    status = check(pair, *peer, request);
    if (status != IBV_WC_SUCCESS) break;
    if ((request.header.send_flags & IBV_SEND_FENCE) != 0) answer(pair, host_of(*peer), unanswered);
    start(pair, request, unanswered);
    ++started;
  }
  answer(pair, host_of(*peer), unanswered);
  while (started-- > 0) complete_oldest(pair, IBV_WC_SUCCESS);
  if (status != IBV_WC_SUCCESS) fail(pair, status);
}

void land(Pair& pair) {
  land_atomic(pair);
  if (pair.target_reorders) std::ranges::reverse(pair.landing);
  for (const Write& write : pair.landing) store(write.address, write.data);
  pair.landing.clear();
}

void fail(Pair& pair, ibv_wc_status status) {
  pair.state = IBV_QPS_ERR;
  for (; !pair.waiting.empty(); status = IBV_WC_WR_FLUSH_ERR) complete_oldest(pair, status);
}

void overrun(Queue& queue) {
  if (queue.overrun) return;
  queue.overrun = true;
  queue.entries.clear();
  context_of(queue.context).events.push_back({{.cq = &queue}, IBV_EVENT_CQ_ERR});
}

}  // namespace farside::fake
