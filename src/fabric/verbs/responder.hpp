#pragma once

#include <map>
#include <mutex>
#include <set>

#include "fabric/verbs/memory.hpp"
#include "fabric/verbs/queue_pair.hpp"
#include "farside/error.hpp"

namespace farside::fabric::verbs {

/// The far ends of the connections that threads have made to this node. The NIC serves them with
/// no help from a CPU, for as long as this lives. Thread-safe.
class Responder {
 public:
  explicit Responder(const Device& device)
      : device_(device),
        flush_page_(device, base::page_size(), Reach::kPeers),
        unused_completions_(device.create_completion_queue(1, nullptr)) {}

  Greeting accept(Rank from, const Greeting& requester) {
    QueuePair pair = QueuePair::responder(device_, unused_completions_.get());
    pair.connect(requester);
    Greeting greeting = pair.greeting();
    greeting.flush_word = flush_page_.window();
    const std::scoped_lock lock(mutex_);
    if (shut_out_.contains(from)) throw ResourceError("the rank that asks has been shut out");
    pairs_.emplace(from, std::move(pair));
    return greeting;
  }

  /// Once a queue pair is destroyed, the NIC touches no memory on its behalf.
  void shut_out(Rank peer) {
    const std::scoped_lock lock(mutex_);
    shut_out_.insert(peer);
    pairs_.erase(peer);
  }

 private:
  const Device& device_;
  Pages flush_page_;
  Handle<ibv_cq> unused_completions_;  ///< A queue pair must have one, though these post nothing.
  std::mutex mutex_;
  std::multimap<Rank, QueuePair> pairs_;
  std::set<Rank> shut_out_;
};

}  // namespace farside::fabric::verbs
