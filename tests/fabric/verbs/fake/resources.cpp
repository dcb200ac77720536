// Protection domains, memory regions and completion queues.

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "fabric/verbs/fake/state.hpp"

using namespace farside::fake;  // NOLINT(google-build-using-namespace): C names are global

namespace {

bool is_mapped(void* address, std::size_t size) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) % page;
  return msync(static_cast<std::byte*>(address) - offset, offset + size, MS_ASYNC) == 0;
}

bool may_lock(std::size_t size) {
  rlimit limit = {};
  return getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && network().locked_bytes + size <= limit.rlim_cur;
}

}  // namespace

ibv_td* farside::fake::alloc_td(ibv_context* context, ibv_td_init_attr* /*options*/) {
  const NetworkLock network_lock;
  Nic& host = *context_of(context).host;
  if (host.thread_domains == host.card.thread_domains) {
    errno = ENOMEM;
    return nullptr;
  }
  ++host.thread_domains;
  ++context_of(context).children;
  return new ThreadDomain{{context}};
}

int farside::fake::dealloc_td(ibv_td* td) {
  const NetworkLock network_lock;
  auto* domain = static_cast<ThreadDomain*>(td);
  if (domain->children != 0) return violation("a thread domain was freed before its parent domain");
  --context_of(td->context).host->thread_domains;
  --context_of(td->context).children;
  delete domain;
  return 0;
}

ibv_pd* farside::fake::alloc_parent_domain(ibv_context* context,
                                           ibv_parent_domain_init_attr* parts) {
  auto* domain = static_cast<Domain*>(ibv_alloc_pd(context));
  const NetworkLock network_lock;
  domain->protection = static_cast<Domain*>(parts->pd);
  domain->thread = static_cast<ThreadDomain*>(parts->td);
  ++domain->protection->children;
  ++domain->thread->children;
  return domain;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) {
  const NetworkLock network_lock;
  auto* domain = new Domain();
  domain->context = context;
  ++context_of(context).children;
  return domain;
}

int ibv_dealloc_pd(ibv_pd* pd) {
  const NetworkLock network_lock;
  auto* domain = static_cast<Domain*>(pd);
  if (domain->children != 0) return violation("a domain was freed before its regions or pairs");
  if (domain->thread != nullptr) {
    --domain->protection->children;
    --domain->thread->children;
  }
  --context_of(pd->context).children;
  delete domain;
  return 0;
}

ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, std::size_t length, std::uint64_t /*iova*/,
                         unsigned access) {
  const NetworkLock network_lock;
  const bool relaxed = (access & IBV_ACCESS_RELAXED_ORDERING) != 0;
  if (relaxed && (access & IBV_ACCESS_REMOTE_WRITE) != 0)
    violation("a region has relaxed ordering");
  if (!relaxed && context_of(pd->context).host->card.relaxed_only) {
    errno = EOPNOTSUPP;
    return nullptr;
  }
  if (network().fork_status == IBV_FORK_DISABLED) {
    if (!network().too_late_for_fork_init || (access & IBV_ACCESS_REMOTE_WRITE) != 0) {
      violation("a fork would take registered pages from the parent");
    }
    network().too_late_for_fork_init = true;
  }
  if (length == 0 || !is_mapped(addr, length)) {
    errno = EFAULT;
    return nullptr;
  }
  if (context_of(pd->context).host->card.counts_memlock && !may_lock(length)) {
    errno = ENOMEM;
    return nullptr;
  }
  auto* region = new Region();
  region->context = pd->context;
  region->pd = pd;
  region->addr = addr;
  region->length = length;
  region->access = access;
  region->lkey = network().next_key++;
  region->rkey = ~region->lkey;
  network().regions[region->lkey] = region;
  network().locked_bytes += length;
  ++static_cast<Domain*>(pd)->children;
  return region;
}

ibv_mr*(ibv_reg_mr)(ibv_pd* pd, void* addr, std::size_t length, int access) {
  return ibv_reg_mr_iova2(pd, addr, length, 0, static_cast<unsigned>(access));
}

int ibv_dereg_mr(ibv_mr* mr) {
  const NetworkLock network_lock;
  auto* region = static_cast<Region*>(mr);
  auto* domain = static_cast<Domain*>(mr->pd);
  if (!is_mapped(mr->addr, mr->length)) violation("memory was unmapped while it was registered");
  if ((region->access & IBV_ACCESS_REMOTE_WRITE) != 0) {
    if (domain->responders != 0) violation("a region went before the queue pairs that reach it");
    for (Pair* pair : network().busy) {
      const auto start = reinterpret_cast<std::uintptr_t>(mr->addr);
      const auto hits = [&](const Write& write) { return write.address - start < mr->length; };
      if (std::ranges::any_of(pair->landing, hits)) land(*pair);
    }
  }
  network().regions.erase(mr->lkey);
  network().locked_bytes -= mr->length;
  --domain->children;
  delete region;
  return 0;
}

ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context,
                      ibv_comp_channel* /*channel*/, int /*comp_vector*/) {
  const NetworkLock network_lock;
  auto* queue = new Queue();
  queue->context = context;
  queue->cq_context = cq_context;
  queue->cqe = cqe;
  ++context_of(context).children;
  return queue;
}

int ibv_destroy_cq(ibv_cq* cq) {
  const NetworkLock network_lock;
  auto* queue = static_cast<Queue*>(cq);
  if (!queue->pairs.empty()) return violation("a completion queue went before its queue pairs");
  Context& context = context_of(cq->context);
  std::erase_if(context.events, [&](const auto& event) { return event.element.cq == cq; });
  --context.children;
  // Another thread may be between reading an event and acknowledging it.
  const auto acknowledged = [&] { return queue->unacknowledged == 0; };
  if (!network().acknowledged.wait_for(network().mutex, std::chrono::seconds(1), acknowledged)) {
    violation("an event was never acknowledged");
  }
  delete queue;
  return 0;
}
