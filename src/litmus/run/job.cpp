#include "litmus/run/job.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "base/system.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"

namespace farside::litmus {
namespace {

/// The first exception of several threads: the others follow from it.
class FirstFailure {
 public:
  void keep_current() {
    const std::scoped_lock lock(mutex_);
    if (!first_) first_ = std::current_exception();
  }

  void rethrow() const {
    if (first_) std::rethrow_exception(first_);
  }

 private:
  std::mutex mutex_;
  std::exception_ptr first_;
};

void run_node(const JobOptions& options, const std::function<void(Node&)>& body) {
  Job job(options);
  try {
    body(job.node());
  } catch (const std::exception& error) {
    job.fail(error.what());
    throw;
  }
  job.finish();
}

/// Each job of a process has its own name, so that a quick node cannot connect to the previous job.
std::string next_job_name(std::size_t family) {
  static std::atomic<int> jobs = 0;
  return fmt::format("litmus-{}-{}", family, ++jobs);
}

void run_launched_node(Rank size, JobOptions options, const std::function<void(Node&)>& body) {
  const auto launched = base::environment_number("FARSIDE_SIZE", 1, limits::kMaxNodes).value_or(1);
  if (launched < size) {
    throw UsageError(fmt::format("the test needs {0} nodes and the job has {1}; start at least {0}",
                                 size, launched));
  }
  if (const auto name = base::environment("FARSIDE_JOB")) {
    options.name = next_job_name(std::hash<std::string>()(*name));
  }
  run_node(options, body);
}

}  // namespace

void run_job(Rank size, JobOptions options, const std::function<void(Node&)>& body) {
  if (base::environment("FARSIDE_RANK")) return run_launched_node(size, std::move(options), body);

  options.name = next_job_name(static_cast<std::size_t>(getpid()));
  options.size = size;
  FirstFailure cause;
  FirstFailure consequence;
  std::vector<std::jthread> nodes;
  for (Rank rank = 0; rank < size; ++rank) {
    options.rank = rank;
    nodes.emplace_back([&, options] {
      try {
        run_node(options, body);
      } catch (const PeerError&) {
        consequence.keep_current();
      } catch (...) {
        cause.keep_current();
      }
    });
  }
  nodes.clear();
  cause.rethrow();
  consequence.rethrow();
}

void run_threads(Node& node, const std::vector<std::function<void()>>& bodies) {
  FirstFailure failure;
  // The threads start together, so that if a spawn fails, none waits for the one that is missing.
  enum class Start : std::uint8_t { kNotYet, kGo, kCancel };
  std::atomic<Start> start = Start::kNotYet;
  std::vector<Thread> threads;
  try {
    for (const std::function<void()>& body : bodies) {
      threads.push_back(node.spawn([&] {
        start.wait(Start::kNotYet);
        try {
          if (start == Start::kGo) body();
        } catch (...) {
          failure.keep_current();
          throw;  // fails the node, which ends every await
        }
      }));
    }
    start = Start::kGo;
  } catch (...) {
    failure.keep_current();
    start = Start::kCancel;
  }
  start.notify_all();
  for (Thread& thread : threads) {
    try {
      thread.join();
    } catch (...) {
      failure.keep_current();
    }
  }
  failure.rethrow();
}

}  // namespace farside::litmus
