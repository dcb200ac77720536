// YCSB on Redis, over loopback. To keep the server busy, the commands are encoded beforehand, and a
// second batch is sent before the answers to the first are read.
//
//   store_redis ycsb-a-zipfian MILLISECONDS DEPTH

#include <span>

#include "redis_connection.hpp"
#include "workload.hpp"

namespace farside::cli::bench {
namespace {

struct Batch {
  std::span<const Operation> operations;
  std::string commands;
};

std::vector<Batch> encode(std::span<const Operation> stream, std::size_t depth) {
  std::vector<Batch> batches;
  for (; !stream.empty(); stream = stream.subspan(batches.back().operations.size())) {
    Batch& batch = batches.emplace_back(Batch{stream.first(std::min(depth, stream.size())), {}});
    for (const auto& [record, is_put] : batch.operations) {
      batch.commands += is_put ? command_of({"SET", record.key(), record.value()})
                               : command_of({"GET", record.key()});
    }
  }
  return batches;
}

void perform(Connection& redis, std::span<const Batch> batches) {
  redis.send(batches.front().commands);
  for (std::size_t index = 0; index < batches.size(); ++index) {
    if (index + 1 < batches.size()) redis.send(batches[index + 1].commands);
    for (const auto& [record, is_put] : batches[index].operations) {
      validate(redis.receive() == (is_put ? "OK" : record.value()), "Redis gave a wrong answer");
    }
  }
}

Result measure_row(std::string_view row, Budget budget, std::size_t depth) {
  validate(depth > 0 && kRun % depth == 0, "the depth must be a power of 2, at most 16384");
  const std::vector<Operation> stream = stream_of(row);
  const std::vector<Batch> batches = encode(stream, depth);
  const RedisServer server;
  pin(0);
  Connection redis(server);

  std::vector<Operation> loading;
  loading.reserve(kKeys);
  for (Word number = 0; number < kKeys; ++number) loading.push_back({Record(number), true});
  perform(redis, encode(loading, depth));

  std::size_t next = 0;
  const auto perform_runs = [&](Word runs) {
    for (Word done = 0; done < runs; ++done, next = (next + kRun / depth) % batches.size()) {
      perform(redis, std::span(batches).subspan(next, kRun / depth));
    }
  };
  return for_one_operation(measure(perform_runs, budget), 1);
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  return farside::cli::bench::redis_main(argc, argv, farside::cli::bench::measure_row);
}
