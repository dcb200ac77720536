#include <cstdint>
#include <tuple>
#include <utility>

#include "base/codec.hpp"
#include "cli/doctor/pairs.hpp"
#include "farside/error.hpp"

namespace farside::cli::doctor {
namespace {

struct Message {
  std::vector<std::pair<std::int64_t, std::string>> trials;
  std::vector<std::tuple<std::string, std::string, std::string>> problems;

  MSGPACK_DEFINE(trials, problems)
};

}  // namespace

std::string encode(const NodeReport& report) {
  Message message;
  for (const Trial& one : report.trials) message.trials.emplace_back(one.read.count(), one.error);
  for (const Finding& one : report.problems) {
    message.problems.emplace_back(one.topic, one.text, one.remedy);
  }
  return base::encode(message);
}

NodeReport decode_report(std::string_view bytes, Rank size) {
  const auto message = base::decode<Message>(bytes);
  if (std::ssize(message.trials) != size) throw Error("a node's report is for another job's size");
  NodeReport report;
  for (const auto& [read, error] : message.trials) {
    report.trials.push_back({std::chrono::nanoseconds(read), error});
  }
  for (const auto& [topic, text, remedy] : message.problems) {
    report.problems.push_back({Finding::Level::kProblem, topic, text, remedy});
  }
  return report;
}

}  // namespace farside::cli::doctor
