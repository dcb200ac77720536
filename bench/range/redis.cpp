// YCSB E on a sorted set of Redis, over loopback. A member is a key and its value, and all scores
// are equal, so one command gives a range with its values. To keep the server busy, the commands
// are encoded beforehand, and a second batch is sent before the answers to the first are read.
//
//   range_redis ycsb-e-hashed MILLISECONDS DEPTH

#include <span>

#include "../store/redis_connection.hpp"
#include "scans.hpp"

namespace farside::cli::bench {
namespace {

std::string command_for(const Step& step) {
  const std::string key(step.record.key());
  const std::string value(step.record.value());
  if (step.length == 0) return command_of({"ZADD", "z", "0", key + value});
  return command_of(
      {"ZRANGEBYLEX", "z", "[" + key, "+", "LIMIT", "0", std::to_string(step.length)});
}

void consume(const Step& step, const redisReply& reply) {
  if (step.length == 0) return validate(reply.integer == 1, "Redis did not insert a key");
  ScanAudit audit(step);
  for (const redisReply* element : std::span(reply.element, reply.elements)) {
    const std::string_view member = text_of(*element);
    audit.see(member.substr(0, kKeyBytes), member.substr(kKeyBytes));
  }
  audit.finish();
}

/// Steps, with their commands in batches of `depth`.
class Script {
 public:
  Script(std::vector<Step> steps, std::size_t depth)
      : steps_(std::move(steps)), depth_(depth), batches_((steps_.size() + depth - 1) / depth) {
    for (std::size_t at = 0; at < steps_.size(); ++at) {
      batches_[at / depth] += command_for(steps_[at]);
    }
  }

  [[nodiscard]] std::size_t left() const { return steps_.size() - next_; }

  void perform(Connection& redis, std::size_t count) {
    redis.send(batches_[next_ / depth_]);
    for (const std::size_t end = next_ + count; next_ < end; ++next_) {
      if (next_ % depth_ == 0 && next_ + depth_ < end) redis.send(batches_[next_ / depth_ + 1]);
      consume(steps_[next_], redis.reply());
    }
  }

 private:
  std::vector<Step> steps_;
  std::size_t depth_;
  std::vector<std::string> batches_;
  std::size_t next_ = 0;
};

Result measure_row(std::string_view row, Budget budget, std::size_t depth) {
  constexpr std::size_t kLoadingDepth = 1024;
  validate(depth > 0 && kRun % depth == 0, "the depth must be a power of 2, at most 16384");
  ScanWorkload workload(row);
  const RedisServer server;
  pin(0);
  Connection redis(server);
  Script(workload.loading(), kLoadingDepth).perform(redis, kLoaded);

  Script script(workload.draw(), depth);
  const auto perform = [&](Word runs) {
    for (Word done = 0; done < runs; ++done) {
      if (script.left() == 0) script = Script(workload.draw(), depth);
      script.perform(redis, kRun);
    }
  };
  return for_one_operation(measure(perform, budget), 1);
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  return farside::cli::bench::redis_main(argc, argv, farside::cli::bench::measure_row);
}
