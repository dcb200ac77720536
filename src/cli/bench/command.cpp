#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>

#include "base/system.hpp"
#include "cli/bench/objects.hpp"
#include "cli/bench/run_self.hpp"
#include "cli/bench/workloads.hpp"
#include "cli/command.hpp"
#include "farside/core.hpp"
#include "farside/objects/barrier.hpp"
#include "farside/objects/locks.hpp"

namespace farside::cli::bench {
namespace {

/// One measurement of `farside bench`. It gets a job of its own.
struct Row {
  std::string_view name;
  std::string_view operation;
  Rank nodes;
  Result (*measure)(Node& node, Budget budget);
};

/// Farside as a `Side`, through the public API alone.
class FarsideSide {
 public:
  explicit FarsideSide(Node& node)
      : node_(node),
        slots_(node, "slots", kSlotWords),
        guarded_(node, "guarded"),
        block_(node, "block", kBlockWords),
        source_(node, kBlockWords),
        barrier_(node, "barrier"),
        lock_(node, "lock", {.home = kTarget}),
        my_slots_(slots_.local_span()),
        counter_(guarded_.on(kTarget)) {}

  [[nodiscard]] Rank rank() const { return node_.rank(); }
  [[nodiscard]] Rank size() const { return node_.size(); }
  [[nodiscard]] Remote<Word> at(Rank rank, Slot slot) const { return slots_.on(rank, slot); }
  [[nodiscard]] Word load(Slot slot) const { return my_slots_[slot].load(); }

  void put(Remote<Word> to, Word value) { node_.put(to, value); }
  void signal(Remote<Word> to, Word value) { node_.put(to, value); }
  Word get(Remote<Word> from) { return node_.read(from); }
  Word fetch_add(Remote<Word> at, Word n) { return node_.fetch_add(at, n); }
  void fence(Rank rank) { node_.global_fence(rank); }
  void barrier() { barrier_.arrive_and_wait(); }
  void await(Slot slot, Word value) {
    node_.await([word = my_slots_[slot], value] { return word.load() == value; });
  }

  void lock() { lock_.lock(); }
  void unlock() { lock_.unlock(); }
  Word get_guarded() { return node_.read(counter_); }
  void put_guarded(Word value) { node_.put(counter_, value); }

  std::span<Word> source() { return source_.local_span().view(); }
  std::span<Word> block() { return block_.local_span().view(); }
  void put_block() { node_.put(block_.span_on(kTarget), source_.local_span()); }

 private:
  Node& node_;
  Region<Word> slots_;
  Region<Word> guarded_;
  Region<Word> block_;
  Buffer<Word> source_;
  Barrier barrier_;
  StrongLock lock_;
  LocalSpan<Word> my_slots_;
  Remote<Word> counter_;
};

template <Result (*Workload)(FarsideSide&, Budget)>
Result on_farside(Node& node, Budget budget) {
  FarsideSide side(node);
  return Workload(side, budget);
}

constexpr std::array kRows = {
    Row{"put", "8-byte put and global fence", 2, on_farside<time_put>},
    Row{"get", "8-byte get", 2, on_farside<time_get>},
    Row{"fetch-add", "fetch-add", 2, on_farside<time_fetch_add>},
    Row{"ping-pong", "put ping-pong, one way", 2, on_farside<time_ping_pong>},
    Row{"barrier", "barrier", 2, on_farside<time_barrier>},
    Row{"crowded-barrier", "barrier, 8 processes on 2 cores", 8, on_farside<time_barrier>},
    Row{"lock", "StrongLock, read, put, unlock", 2, on_farside<time_lock>},
    Row{"contended-lock", "StrongLock, read, put, unlock; contended", 2,
        on_farside<time_contended_lock>},
    Row{"block-put", "1 MiB put and global fence", 2, on_farside<time_block_put>},
    Row{"call", "Rpc, 32 bytes each way", 2, time_call},
    Row{"ring", "RingBuffer, a stream of 64-byte messages", 2, time_ring},
    Row{"kv-get", "KvStore, get of a 64-byte value", 2, time_kv_get},
};

std::string describe_rows() {
  std::string text = "Rows:";
  for (const Row& row : kRows) text += fmt::format("\n  {:<18}{}", row.name, row.operation);
  return text;
}

const Row& find_row(std::string_view name) {
  const auto* row = std::ranges::find(kRows, name, &Row::name);
  if (row != kRows.end()) return *row;
  throw UsageError(fmt::format("there is no row '{}'. {}", name, describe_rows()));
}

/// `result` is what `to_json` returned on rank 0.
void print_line(const Row& row, const std::string& result) {
  const auto time = [&](std::string_view field) {
    return std::stod(result.substr(result.find(':', result.find(field)) + 1));
  };
  fmt::print("{:<16}{:>12.1f} ns   {} (10% to 90%: {:.1f} to {:.1f})\n", row.name,
             time("median_ns"), row.operation, time("p10_ns"), time("p90_ns"));
}

/// Puts the row's description before the fields of `result`. None of its strings needs escaping.
std::string row_as_json(const Row& row, const std::string& result) {
  return fmt::format(R"({{"name":"{}","operation":"{}","nodes":{},{})", row.name, row.operation,
                     row.nodes, result.substr(1, result.find('}')));
}

void flush_output() {
  if (std::fflush(stdout) != 0) base::throw_system_error("write the results");
}

/// `farside bench`: starts a job for each row, whose nodes run this command with `--as-node`.
class BenchCommand final : public Command {
 public:
  Syntax syntax() override {
    const std::string time_help =
        fmt::format("How long to sample each row (default: {})", kDefaultBudget.count());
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
    if (milliseconds_ < 1 || milliseconds_ > kMaxBudget.count()) {
      throw UsageError(
          fmt::format("--milliseconds takes 1 to {}, not {}", kMaxBudget.count(), milliseconds_));
    }
    if (fabric_.empty()) fabric_ = base::environment("FARSIDE_FABRIC").value_or("shm");
    std::vector<Row> rows;
    rows.reserve(names_.size());
    for (const std::string& name : names_) rows.push_back(find_row(name));
    if (rows.empty()) rows.assign(kRows.begin(), kRows.end());
    if (as_node_ && rows.size() != 1) throw UsageError("--as-node takes exactly one ROW");
    return as_node_ ? run_as_node(rows.front()) : measure_rows(rows);
  }

 private:
  [[nodiscard]] ExitStatus measure_rows(std::span<const Row> rows) const {
    std::vector<std::string> report;
    for (const Row& row : rows) {
      const ChildResult job =
          run_self({"run", "-n", std::to_string(row.nodes), "--fabric", fabric_, "--",
                    own_executable(), "bench", "--as-node", "--milliseconds",
                    std::to_string(milliseconds_), std::string(row.name)});
      if (job.status != ExitStatus::kDone) return job.status;  // The launcher has said why.
      if (!job.output.starts_with("{\"median_ns\"") || !job.output.ends_with("}\n")) {
        throw Error(fmt::format("row '{}' printed no result, but: {}", row.name, job.output));
      }
      report.push_back(row_as_json(row, job.output));
      if (!json_) print_line(row, job.output);
      flush_output();
    }
    if (json_) {
      fmt::print("{{\"version\":\"{}\",\"fabric\":\"{}\",\"rows\":[\n  {}\n]}}\n", version(),
                 fabric_, fmt::join(report, ",\n  "));
    }
    flush_output();
    return ExitStatus::kDone;
  }

  [[nodiscard]] ExitStatus run_as_node(const Row& row) const {
    const auto body = [&](Node& node) {
      if (node.size() != row.nodes) {
        throw UsageError(fmt::format(
            "row '{0}' needs {1} nodes; start it with `farside run -n {1}`", row.name, row.nodes));
      }
      pin(node.rank());
      const Result result = row.measure(node, Budget(milliseconds_));
      if (node.rank() == 0) fmt::print("{}\n", to_json(result));
    };
    return static_cast<ExitStatus>(run(body, {.fabric = fabric_}));
  }

  std::vector<std::string> names_;
  std::string fabric_;
  bool json_ = false;
  int milliseconds_ = static_cast<int>(kDefaultBudget.count());
  bool as_node_ = false;
};

}  // namespace
}  // namespace farside::cli::bench

namespace farside::cli {

std::unique_ptr<Command> make_bench_command() { return std::make_unique<bench::BenchCommand>(); }

}  // namespace farside::cli
