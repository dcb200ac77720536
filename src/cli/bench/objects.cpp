#include "cli/bench/objects.hpp"

#include <fmt/format.h>

#include <array>
#include <span>
#include <string>
#include <vector>

#include "cli/bench/call_workload.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/kv_store.hpp"
#include "farside/objects/ring_buffer.hpp"
#include "farside/objects/rpc.hpp"

namespace farside::cli::bench {

Result time_call(Node& node, Budget budget) {
  Rpc<CallMessage(CallMessage)> rpc(node, "rpc", reply_to, {.servers = {1}});
  if (node.rank() != 0) return {};
  return time_calls([&](const CallMessage& request) { return rpc.call(1, request); }, budget);
}

/// The reader keeps the time, so a message counts when it has arrived. The writer sends until it is
/// told to stop, and then sends a 0.
Result time_ring(Node& node, Budget budget) {
  RingBuffer ring(node, "ring", {.writer = 1});
  const Region<Word> stop(node, "stop");
  std::array<Word, 8> message = {};
  Word number = 0;
  if (node.rank() == 1) {
    do {
      message.front() = message.back() = stop.local().load() == 0 ? ++number : 0;
      ring.send(std::as_bytes(std::span(message)));
    } while (message.front() != 0);
    return {};
  }
  const auto receive = [&] { ring.receive(std::as_writable_bytes(std::span(message))); };
  constexpr Word kMessagesInOperation = 4096;  // more than the ring can have ready
  const auto perform = [&](Word n) {
    bool is_intact = true;
    for (const Word last = number + n * kMessagesInOperation; number < last;) {
      receive();
      ++number;
      is_intact &= message.front() == number && message.back() == number;
    }
    validate(is_intact, "a message was lost or torn");
  };
  Result result = measure(perform, budget);
  node.put(stop.on(1), 1);
  while (message.front() != 0) receive();
  for (double* time : {&result.median, &result.p10, &result.p90}) *time /= kMessagesInOperation;
  result.operations *= kMessagesInOperation;
  return result;
}

Result time_kv_get(Node& node, Budget budget) {
  constexpr std::size_t kKeys = 1024;
  KvStore store(node, "store",
                {.entries_per_host = kKeys, .bytes_per_host = 256 * kKeys, .hosts = {1}});
  Barrier barrier(node, "barrier");
  std::vector<std::string> keys(kKeys);
  for (std::size_t key = 0; key < kKeys; ++key) {
    keys[key] = fmt::format("{:016}", key);
    if (node.rank() == 1) store.put(keys[key], fmt::format("{:<64}", keys[key]));
  }
  barrier.arrive_and_wait();
  Result result;
  if (node.rank() == 0) {
    std::size_t next = 0;
    std::string value;
    const auto perform = [&](Word n) {
      bool is_right = true;
      for (Word i = 0; i < n; ++i) {
        const std::string& key = keys[next++ % kKeys];
        is_right &= store.get(key, value) && value.starts_with(key);
      }
      validate(is_right, "a get returned a wrong value");
    };
    result = measure(perform, budget);
  }
  barrier.arrive_and_wait();
  return result;
}

}  // namespace farside::cli::bench
