#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/litmus/batch.hpp"
#include "cli/litmus/values.hpp"
#include "farside/job.hpp"
#include "report/picture_file.hpp"

namespace farside::cli {
namespace {

constexpr const char* kLitmusFooter = R"(Examples:
  farside litmus --explain --witness SB.svg SB.litmus
  farside litmus --run shm tests/
  farside litmus generate --help

The model is RDMA over x86-TSO. It leaves out weaker hosts, memory registered with relaxed
ordering, out-of-order placement, several NICs in one node, and failures.
Exit status: 0 every test was answered, Ok or No; 1 the engines differ or a fabric broke the model;
2 bad usage or a bad file; 3 a limit left a test unanswered, or a run kept no iteration.)";

litmus::Engine parse_engine(const std::string& name) {
  for (const litmus::Engine engine : litmus::kEngines) {
    if (litmus::engine_name(engine) == name) return engine;
  }
  throw UsageError(fmt::format("--engine takes graph, simple or concrete, not '{}'", name));
}

class LitmusCommand final : public Command {
 public:
  Syntax syntax() override {
    litmus::Inquiry& inquiry = batch_.inquiry;
    const litmus::RunOptions defaults;
    return {
        .name = "litmus",
        .summary = "List the outcomes of litmus tests",
        .options =
            {{"FILE", &paths_, "A test, or a folder of *.litmus files", "or FOLDER"},
             {"--engine", &engine_, "graph (default), simple or concrete", "E"},
             {"--cross-check", &inquiry.cross_check, "Run all three engines and compare them"},
             {"--json", &batch_.json, "Print one JSON object"},
             {"--explain", &inquiry.explain, "Say how the condition is reached, or why it is not"},
             {"--witness", &witness_, "Draw an execution that reaches it, as .svg or .dot", "FILE"},
             {"--robust", &inquiry.robust, "Say if every execution is sequentially consistent"},
             {"--fix", &inquiry.fix, "Print the test with the cheapest fences that forbid it"},
             {"--run", &fabric_,
              fmt::format("Execute on one of: {}", fmt::join(fabric_names(), ", ")), "FABRIC"},
             {"--iterations", &iterations_,
              fmt::format("For --run (default: {})", defaults.iterations), "N"},
             {"--seed", &seed_, fmt::format("Of --run's delays (default: {})", defaults.seed), "N"},
             {"--timeout", &timeout_, kTimeoutHelp, "SECONDS"},
             {"--max-memory", &max_memory_, kMaxMemoryHelp, "SIZE"}},
        .footer = kLitmusFooter};
  }

  ExitStatus execute() override {
    batch_.inquiry.engine = parse_engine(engine_);
    batch_.limits = parse_limits(timeout_, max_memory_);
    batch_.inquiry.run = run_options();
    if (witness_ != kAbsent) ask_for_picture();
    if (paths_.empty())
      throw UsageError("name a test or a folder, as in `farside litmus SB.litmus`");
    return answer_all(batch_, litmus::find_inputs(paths_));
  }

 private:
  [[nodiscard]] std::optional<litmus::RunOptions> run_options() const {
    if (fabric_ == kAbsent) {
      if (iterations_ == kAbsent && seed_ == kAbsent) return std::nullopt;
      throw UsageError("--iterations and --seed need --run FABRIC");
    }
    const std::vector<std::string_view> names = fabric_names();
    if (std::ranges::find(names, fabric_) == names.end()) {
      throw UsageError(fmt::format("this build has no fabric '{}'; use one of: {}", fabric_,
                                   fmt::join(names, ", ")));
    }
    litmus::RunOptions options = {.fabric = fabric_};
    if (iterations_ != kAbsent) options.iterations = parse_number("--iterations", iterations_, 1);
    if (seed_ != kAbsent) options.seed = parse_number("--seed", seed_);
    return options;
  }

  void ask_for_picture() {
    try {
      report::check_picture_name(witness_);
    } catch (const Error& error) {
      throw UsageError(error.what());
    }
    batch_.witness = witness_;
    batch_.inquiry.picture = true;
  }

  Batch batch_;
  std::vector<std::string> paths_;
  std::string engine_ = "graph";
  std::string witness_ = kAbsent;
  std::string fabric_ = kAbsent;
  std::string iterations_ = kAbsent;
  std::string seed_ = kAbsent;
  std::string timeout_ = kNoTimeout;
  std::string max_memory_ = kAutomaticMemory;
};

}  // namespace

std::unique_ptr<Command> make_litmus_command() { return std::make_unique<LitmusCommand>(); }

}  // namespace farside::cli
