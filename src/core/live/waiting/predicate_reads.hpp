#pragma once

#include <chrono>

#include "core/lane.hpp"

namespace farside::core {

/// The longest that a thread sleeps if the write that it awaits might not wake it.
inline constexpr Deadline::duration kPollInterval = std::chrono::milliseconds(1);

/// Finds out what memory the predicate of an await has read since this was made.
class PredicateReads {
 public:
  PredicateReads(const Lane& lane, const detail::Trigger& trigger)
      : lane_(lane), is_counted_(trigger.kind != detail::Trigger::Kind::kValue) {
    detail::this_thread.loaded = false;
  }

  /// Compares the thread's counters, which takes time in proportion to the size of the job.
  void update() { remote_memory_ = count_remote_reads() != reads_at_start_; }

  [[nodiscard]] bool remote_memory() const { return remote_memory_; }
  [[nodiscard]] bool network_memory() const { return remote_memory_ || detail::this_thread.loaded; }

 private:
  [[nodiscard]] Word count_remote_reads() const {
    Word reads = 0;
    for (Rank peer = 0; is_counted_ && peer < lane_.node->size(); ++peer) {
      if (peer != lane_.node->rank())
        reads += lane_.traffic[static_cast<std::size_t>(peer)].reads();
    }
    return reads;
  }

  const Lane& lane_;
  bool is_counted_;  ///< False if the trigger says what the predicate reads.
  Word reads_at_start_ = count_remote_reads();
  bool remote_memory_ = false;
};

}  // namespace farside::core
