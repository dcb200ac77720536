#include "litmus/hardware/placement.hpp"

#include <sched.h>

#include <algorithm>

namespace farside::litmus {

Placement::Placement(std::uint64_t seed, model::ThreadId thread, std::size_t threads)
    : random_(seed), thread_(thread) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) seats_.push_back(core);
  }
  for (std::size_t index = 0; seats_.size() < threads; ++index) seats_.push_back(seats_[index]);
}

void Placement::move() {
  if (seats_.empty()) return;
  std::ranges::shuffle(seats_, random_);
  cpu_set_t only;
  CPU_ZERO(&only);
  CPU_SET(seats_[thread_], &only);
  sched_setaffinity(0, sizeof only, &only);  // if it is refused, the run only sees less
}

}  // namespace farside::litmus
