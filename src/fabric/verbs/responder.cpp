#include "fabric/verbs/responder.hpp"

#include <chrono>
#include <system_error>

#include "base/signals.hpp"
#include "farside/error.hpp"

namespace farside::fabric::verbs {

Responder::Responder(const Device& device)
    : device_(device),
      flush_page_(device, base::page_size(), Access::kRemote),
      unused_completions_(device.create_completion_queue(1, nullptr)) {}

std::string Responder::answer(Rank from, std::string_view request) {
  const QueuePairInfo requester = decode(request);
  const std::scoped_lock lock(mutex_);
  if (shut_out_.contains(from)) throw ResourceError("the rank that asks has been shut out");
  Ends& ends = ends_[from];
  const Ends::key_type key(requester.queue_pair, requester.first_packet);
  auto end = ends.find(key);
  if (end == ends.end()) end = ends.emplace(key, make_end(requester)).first;
  try {
    advance(end->second, requester);
  } catch (const ResourceError&) {
    ends.erase(end);
    throw;
  }
  return encode(end->second.info);
}

Responder::End Responder::make_end(const QueuePairInfo& requester) const {
  End end = {QueuePair::responder(device_, unused_completions_.get())};
  end.pair.check_same_network(requester);
  end.info = end.pair.info();
  end.info.flush_word = flush_page_.window();
  return end;
}

void Responder::advance(End& end, const QueuePairInfo& requester) try {
  if (end.attempt.valid()) {
    if (end.attempt.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
    end.info.ready = end.attempt.get();
    end.info.in_order = end.info.ready && end.pair.places_in_order(IBV_WR_RDMA_WRITE);
  }
  if (end.info.ready) return;
  const base::SignalsBlocked blocked;
  end.attempt = std::async(std::launch::async, &QueuePair::try_connect, &end.pair, requester);
} catch (const std::system_error& error) {
  base::throw_system_error("start a thread to connect a queue pair", error.code().value());
}

void Responder::shut_out(Rank peer) {
  const std::scoped_lock one_at_a_time(shutting_out_);
  std::unique_lock lock(mutex_);
  shut_out_.insert(peer);
  const auto closing = ends_.extract(peer);
  lock.unlock();
}

}  // namespace farside::fabric::verbs
