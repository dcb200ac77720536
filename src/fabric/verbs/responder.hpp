#pragma once

#include <mutex>
#include <vector>

#include "fabric/verbs/memory.hpp"
#include "fabric/verbs/queue_pair.hpp"

namespace farside::fabric::verbs {

/// The far ends of the connections that threads have made to this node. The NIC serves them with
/// no help from a CPU, for as long as this lives. Thread-safe.
class Responder {
 public:
  explicit Responder(const Device& device)
      : device_(device),
        flush_page_(device, base::page_size(), Reach::kPeers),
        unused_completions_(device.create_completion_queue(1, nullptr)) {}

  Greeting accept(const Greeting& requester) {
    QueuePair pair = QueuePair::responder(device_, unused_completions_.get());
    pair.connect(requester);
    Greeting greeting = pair.greeting();
    greeting.flush_word = flush_page_.window();
    const std::scoped_lock lock(mutex_);
    pairs_.push_back(std::move(pair));
    return greeting;
  }

 private:
  const Device& device_;
  Pages flush_page_;
  Handle<ibv_cq> unused_completions_;  ///< A queue pair must have one, though these post nothing.
  std::mutex mutex_;
  std::vector<QueuePair> pairs_;
};

}  // namespace farside::fabric::verbs
