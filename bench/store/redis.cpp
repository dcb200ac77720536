// YCSB on Redis, over loopback. To keep the server busy, the commands are encoded beforehand, and a
// second batch is sent before the answers to the first are read. A depth of 1 is one command at a
// time.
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

/// Sends `ahead` further batches before it reads the answers to one.
void perform(Connection& redis, std::span<const Batch> batches, std::size_t ahead) {
  for (std::size_t index = 0, sent = 0; index < batches.size(); ++index) {
    while (sent < batches.size() && sent <= index + ahead) redis.send(batches[sent++].commands);
    for (const auto& [record, is_put] : batches[index].operations) {
      validate(redis.receive() == (is_put ? "OK" : record.value()), "Redis gave a wrong answer");
    }
  }
}

Result measure_row(std::string_view row, Budget budget, std::size_t depth) {
  const Word run = run_for(depth);
  const std::vector<Operation> stream = stream_of(row);
  const std::vector<Batch> batches = encode(stream, depth);
  const RedisServer server;
  pin(0);
  Connection redis(server);

  std::vector<Operation> loading;
  loading.reserve(kKeys);
  for (Word number = 0; number < kKeys; ++number) loading.push_back({Record(number), true});
  perform(redis, encode(loading, kRun / 16), 1);

  std::size_t next = 0;
  const auto perform_runs = [&](Word runs) {
    for (Word done = 0; done < runs; ++done, next = (next + run / depth) % batches.size()) {
      perform(redis, std::span(batches).subspan(next, run / depth), depth == 1 ? 0 : 1);
    }
  };
  return for_one_operation(measure(perform_runs, budget), 1, run);
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  return farside::cli::bench::redis_main(argc, argv, farside::cli::bench::measure_row);
}
