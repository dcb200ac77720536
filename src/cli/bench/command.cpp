#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/system.hpp"
#include "cli/bench/rows.hpp"
#include "cli/bench/self.hpp"
#include "cli/commands.hpp"
#include "farside/job.hpp"

namespace farside::cli {
namespace {

using bench::Row;
using Json = nlohmann::ordered_json;

std::string describe_rows() {
  std::string text = "Rows:";
  for (const Row& row : bench::rows()) text += fmt::format("\n  {:<18}{}", row.name, row.operation);
  return text;
}

const Row& find_row(std::string_view name) {
  const auto row = std::ranges::find(bench::rows(), name, &Row::name);
  if (row != bench::rows().end()) return *row;
  throw UsageError(fmt::format("there is no row '{}'. {}", name, describe_rows()));
}

void print_line(const Row& row, const Json& result) {
  const auto time = [&](const char* field) { return result.at(field).get<double>(); };
  fmt::print("{:<16}{:>12.1f} ns   {} (10% to 90%: {:.1f} to {:.1f})\n", row.name,
             time("median_ns"), row.operation, time("p10_ns"), time("p90_ns"));
}

void flush_output() {
  if (std::fflush(stdout) != 0) base::throw_system_error("write the results");
}

class BenchCommand final : public Command {
 public:
  Syntax syntax() override {
    const std::string time_help =
        fmt::format("How long to sample each row (default: {})", bench::kDefaultBudget.count());
    return {.name = "bench",
            .summary = "Measure the median time of each operation on this machine",
            .options = {{"ROW", &names_, "What to measure (default: all)"},
                        {"--fabric", &fabric_, "As for `farside run`", "F"},
                        {"--json", &json_, "Print one JSON object"},
                        {"--milliseconds", &milliseconds_, time_help, "MS"},
                        {"--as-node", &as_node_, "Be a node of a job for one ROW; start none"}},
            .footer = describe_rows()};
  }

  ExitStatus execute() override {
    if (milliseconds_ < 1 || milliseconds_ > bench::kMaxBudget.count()) {
      throw UsageError(fmt::format("--milliseconds takes 1 to {}, not {}",
                                   bench::kMaxBudget.count(), milliseconds_));
    }
    if (fabric_.empty()) fabric_ = base::environment("FARSIDE_FABRIC").value_or("shm");
    std::vector<Row> rows;
    rows.reserve(names_.size());
    for (const std::string& name : names_) rows.push_back(find_row(name));
    if (rows.empty()) rows.assign(bench::rows().begin(), bench::rows().end());
    if (as_node_ && rows.size() != 1) throw UsageError("--as-node takes exactly one ROW");
    return as_node_ ? be_node(rows.front()) : measure(rows);
  }

 private:
  [[nodiscard]] ExitStatus measure(std::span<const Row> rows) const {
    Json report = {{"version", version()}, {"fabric", fabric_}, {"rows", Json::array()}};
    for (const Row& row : rows) {
      const bench::Ended job =
          bench::run_self({"run", "-n", std::to_string(row.nodes), "--fabric", fabric_, "--",
                           bench::own_executable(), "bench", "--as-node", "--milliseconds",
                           std::to_string(milliseconds_), std::string(row.name)});
      if (job.status != ExitStatus::kDone) return job.status;  // The launcher has said why.
      Json result = {{"name", row.name}, {"operation", row.operation}, {"nodes", row.nodes}};
      result.update(Json::parse(job.output));
      report["rows"].push_back(result);
      if (!json_) print_line(row, result);
      flush_output();
    }
    if (json_) fmt::print("{}\n", report.dump(2));
    flush_output();
    return ExitStatus::kDone;
  }

  [[nodiscard]] ExitStatus be_node(const Row& row) const {
    const auto body = [&](Node& node) {
      if (node.size() != row.nodes) {
        throw UsageError(fmt::format(
            "row '{0}' needs {1} nodes; start it with `farside run -n {1}`", row.name, row.nodes));
      }
      bench::pin(node.rank());
      const bench::Result result = row.measure(node, bench::Budget(milliseconds_));
      if (node.rank() == 0) fmt::print("{}\n", bench::to_json(result));
    };
    return static_cast<ExitStatus>(run(body, {.fabric = fabric_}));
  }

  std::vector<std::string> names_;
  std::string fabric_;
  bool json_ = false;
  int milliseconds_ = static_cast<int>(bench::kDefaultBudget.count());
  bool as_node_ = false;
};

}  // namespace

std::unique_ptr<Command> make_bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace farside::cli
