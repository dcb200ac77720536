// YCSB on Redis, over loopback. To keep the server busy, the commands are encoded beforehand, and a
// second batch is sent before the answers to the first are read.
//
//   store_redis ycsb-a-zipfian MILLISECONDS DEPTH

#include <hiredis/hiredis.h>

#include <iostream>
#include <memory>
#include <span>
#include <thread>

#include "redis_server.hpp"
#include "workload.hpp"

namespace farside::cli::bench {
namespace {

class Connection {
 public:
  explicit Connection(const RedisServer& server) {
    for (int tries = 0; !context_ || context_->err != 0; ++tries) {
      validate(tries < 1000, "redis-server did not start");
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      context_.reset(redisConnect("127.0.0.1", server.port()));
    }
    send("INFO server\r\n");
    const std::string own = "process_id:" + std::to_string(server.pid()) + "\r";
    validate(receive().find(own) != std::string_view::npos, "another server has taken the port");
  }

  void send(std::string_view commands) {
    redisAppendFormattedCommand(context_.get(), commands.data(), commands.size());
    for (int done = 0; done == 0;) {
      validate(redisBufferWrite(context_.get(), &done) == REDIS_OK, "cannot write to Redis");
    }
  }

  /// Good until the next call.
  std::string_view receive() {
    void* reply = nullptr;
    validate(redisGetReply(context_.get(), &reply) == REDIS_OK, "cannot read from Redis");
    reply_.reset(static_cast<redisReply*>(reply));
    return {reply_->str, reply_->len};
  }

 private:
  std::unique_ptr<redisContext, void (*)(redisContext*)> context_{nullptr, redisFree};
  std::unique_ptr<redisReply, void (*)(void*)> reply_{nullptr, freeReplyObject};
};

struct Batch {
  std::span<const Operation> operations;
  std::string commands;
};

std::vector<Batch> encode(std::span<const Operation> stream, std::size_t depth) {
  std::vector<Batch> batches;
  for (; !stream.empty(); stream = stream.subspan(batches.back().operations.size())) {
    Batch& batch = batches.emplace_back(Batch{stream.first(std::min(depth, stream.size())), {}});
    const auto add = [&](std::string_view word) {
      batch.commands.append("$").append(std::to_string(word.size())).append("\r\n");
      batch.commands.append(word).append("\r\n");
    };
    for (const auto& [record, is_put] : batch.operations) {
      batch.commands += is_put ? "*3\r\n" : "*2\r\n";
      add(is_put ? "SET" : "GET");
      add(record.key());
      if (is_put) add(record.value());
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
  namespace bench = farside::cli::bench;
  try {
    if (argc != 4) throw std::invalid_argument("expected the arguments ROW MILLISECONDS DEPTH");
    const bench::Budget budget(std::stoi(argv[2]));
    std::cout << to_json(bench::measure_row(argv[1], budget, std::stoul(argv[3]))) << '\n';
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
}
