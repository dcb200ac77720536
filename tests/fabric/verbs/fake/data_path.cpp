// Posting and polling.

#include <bit>
#include <cerrno>

#include "fabric/verbs/fake/state.hpp"

namespace farside::fake {
namespace {

bool has(const ibv_send_wr& header, ibv_send_flags flag) { return (header.send_flags & flag) != 0; }

void record(std::string& log, const Request& request) {
  if (!log.empty()) log += ' ';
  if (is_write(request)) {
    log += request.local.length == 0 ? "empty" : "write";
  } else {
    log += is_read(request) ? "read" : "atomic";
  }
  if (has(request.header, IBV_SEND_INLINE)) log += "+inline";
  if (has(request.header, IBV_SEND_FENCE)) log += "+fence";
  if (has(request.header, IBV_SEND_SIGNALED)) log += "+signal";
}

int copy_inline(const Pair& pair, Request& request) {
  if (!is_write(request)) return violation("only a write can be inline");
  if (request.local.length > pair.capacity.max_inline_data) return violation("too much inline");
  // Verbs allows this. The memory model does not: no read of the source pushes the result out.
  if (pair.last_read > pair.freed) return violation("inline data behind an outstanding read");
  const auto* source = std::bit_cast<const std::byte*>(request.local.addr);
  request.data.assign(source, source + request.local.length);
  return 0;
}

int post(Pair& pair, const ibv_send_wr& header) {
  Network& net = network();
  if (net.refusal.times > 0 && net.refusal.accepted-- <= 0) {
    --net.refusal.times;
    return net.refusal.error;
  }
  if (pair.state != IBV_QPS_RTS && pair.state != IBV_QPS_ERR) return violation("not connected");
  if (pair.posted - pair.freed == pair.capacity.max_send_wr) {
    violation("a send queue overflowed");
    return ENOMEM;
  }
  if (header.num_sge > 1) return violation("too many local ranges");
  if (header.num_sge == 1 && header.sg_list->length == 0) return violation("a range of length 0");

  Request request = {
      header, header.num_sge == 1 ? *header.sg_list : ibv_sge{}, pair.posted + 1, {}};
  if (has(header, IBV_SEND_INLINE) && copy_inline(pair, request) != 0) return EINVAL;
  if (!is_write(request)) pair.last_read = request.number;
  if (net.log) record(*net.log, request);
  ++pair.posted;
  pair.waiting.push_back(std::move(request));
  net.busy.insert(&pair);
  return 0;
}

}  // namespace

int post_send(ibv_qp* qp, ibv_send_wr* first, ibv_send_wr** refused) {
  const NetworkLock network_lock;
  if (domain_of(*static_cast<Pair*>(qp)).thread == nullptr) ++network().locked_posts;
  for (ibv_send_wr* header = first; header != nullptr; header = header->next) {
    if (const int error = post(*static_cast<Pair*>(qp), *header); error != 0) {
      *refused = header;
      return error;
    }
  }
  return 0;
}

int poll_cq(ibv_cq* cq, int most, ibv_wc* entries) {
  const NetworkLock network_lock;
  Queue& queue = *static_cast<Queue*>(cq);
  if (network().pace != Pace::kStalled) {
    for (Pair* pair : queue.pairs) advance(*pair);
  }
  int count = 0;
  for (; count < most && !queue.entries.empty(); queue.entries.pop_front()) {
    const Completion& completion = queue.entries.front();
    const auto pair = network().pairs.find(completion.entry.qp_num);
    if (pair != network().pairs.end()) pair->second->freed = completion.frees;
    entries[count++] = completion.entry;
  }
  return count;
}

}  // namespace farside::fake
