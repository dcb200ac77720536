// A dissemination barrier (Hensgen, Finkel and Manber) of radix 4. In stage s a node signals those
// 1, 2 and 3 times 4^s places ahead of it, and awaits those as far behind. Up to four nodes that is
// a single stage, all to all.

#include "farside/objects/barrier.hpp"

#include <algorithm>

#include "farside/detail/fences.hpp"
#include "farside/detail/prefetch.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {
namespace {

constexpr std::size_t kRadix = 4;
constexpr std::size_t kSignalsPerStage = kRadix - 1;

Ranks partners_in(const Object& barrier) {
  const Ranks& ring = barrier.participants();
  const std::size_t me = barrier.index_of(barrier.node().rank());
  Ranks partners;
  for (std::size_t stride = 1; stride < ring.size(); stride *= kRadix) {
    const std::size_t reach = std::min(stride * kRadix, ring.size());
    for (std::size_t ahead = stride; ahead < reach; ahead += stride) {
      partners.push_back(ring[(me + ahead) % ring.size()]);
    }
  }
  return partners;
}

/// Rounds alternate between two flags. A flag is then written again only after it was seen, so a
/// late signal cannot overwrite a newer one that another thread sent on its own queue pair.
std::size_t flag(std::size_t signal, Word round) { return 2 * signal + round % 2; }

}  // namespace

Barrier::Barrier(Node& node, std::string_view name, const BarrierOptions& options, Where where)
    : object_(node, name, "Barrier", options.participants, where),
      partners_(partners_in(object_)),
      flags_(object_, "flags", 2 * std::max<std::size_t>(partners_.size(), 1), {}, where) {}

[[gnu::always_inline]] inline void Barrier::signal_and_wait() {
  Node& node = object_.node();
  const Word round = ++round_;

  for (std::size_t first = 0; first < partners_.size(); first += kSignalsPerStage) {
    const std::size_t end = std::min(first + kSignalsPerStage, partners_.size());
    for (std::size_t signal = first; signal < end; ++signal) {
      node.put(flags_.on(partners_[signal], flag(signal, round)), round);
    }
    for (std::size_t signal = first; signal < end; ++signal) {
      const Local<Word> arrived = flags_.local(flag(signal, round));
      node.await_write([&] { return arrived.load() >= round; }, object_.participants());
    }
  }
}

void Barrier::arrive_and_wait(Where where) {
  Node& node = object_.node();
  // On shm, the first signal's cache line then travels while this thread does the rest.
  if (!partners_.empty()) detail::prefetch_for_signal(node, flags_.on(partners_.front()));
  const Call call(object_, "arrive_and_wait", where);
  if (!detail::is_direct(&node)) node.check_alive(object_.participants());  // else none has failed
  const detail::OneCaller::Scope alone(caller_, call);
  abandoned_.throw_if_any();
  if (call.is_abstract()) return void(spec::perform(call, spec::barrier()));

  // Entering `alone` was a memory fence, which is all that shm needs. Nor is a global fence needed
  // if this thread has posted nothing but the signals of a barrier since its last one.
  if (!detail::is_direct(&node) && !detail::has_only_signalled(node)) {
    node.global_fence();  // or a signal overtakes this thread's gets, and its puts to other nodes
  }
  try {
    signal_and_wait();
  } catch (...) {
    abandoned_.record(object_);
    throw;
  }
  detail::mark_signals(node);
}

}  // namespace farside
