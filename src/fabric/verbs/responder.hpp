#pragma once

#include <cstdint>
#include <future>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "fabric/verbs/memory.hpp"
#include "fabric/verbs/queue_pair.hpp"

namespace farside::fabric::verbs {

/// The far ends of the connections that threads have made to this node. The NIC serves them with
/// no help from a CPU, for as long as this lives. Thread-safe.
class Responder {
 public:
  explicit Responder(const Device& device);

  /// Answers a requester's encoded `QueuePairInfo`, which it repeats until the answer is `ready`.
  /// Never waits for the network: each attempt to connect has a thread. Throws ResourceError.
  std::string answer(Rank from, std::string_view request);

  /// Destroys `peer`'s queue pairs, after which the NIC touches no memory on its behalf. Waits for
  /// the attempts to connect that are under way.
  void shut_out(Rank peer);

 private:
  struct End {
    QueuePair pair;
    QueuePairInfo info = {};
    std::future<bool> attempt = {};  ///< Destroyed before `pair`, since its thread uses that.
  };
  /// By the requester's queue pair and its initial PSN, since the number alone may be reused.
  using Ends = std::map<std::pair<std::uint32_t, std::uint32_t>, End>;

  [[nodiscard]] End make_end(const QueuePairInfo& requester) const;
  static void advance(End& end, const QueuePairInfo& requester);

  const Device& device_;
  RegisteredPages flush_page_;
  Handle<ibv_cq> unused_completions_;  ///< A queue pair must have one, though these post nothing.
  std::mutex shutting_out_;            ///< Held until a peer's queue pairs are gone.
  std::mutex mutex_;
  std::map<Rank, Ends> ends_;
  std::set<Rank> shut_out_;
};

}  // namespace farside::fabric::verbs
