#include "support/jobs.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "base/system.hpp"

namespace farside::testing {
namespace {

std::string error_of(const Body& body, const JobOptions& options) try {
  Job job(options);
  try {
    body(job.node());
  } catch (const std::exception& error) {
    job.fail(error.what());
    throw;
  }
  job.finish();
  return {};
} catch (const std::exception& error) {
  return error.what();
}

}  // namespace

std::vector<JobOptions> job_of(Rank size, const JobOptions& options) {
  static std::atomic<int> jobs = 0;
  const std::string name = "test-" + std::to_string(getpid()) + "-" + std::to_string(++jobs);
  std::vector<JobOptions> nodes;
  for (Rank rank = 0; rank < size; ++rank) {
    JobOptions& node = nodes.emplace_back(options);
    node.name = name;
    node.rank = rank;
    node.size = size;
  }
  return nodes;
}

std::vector<std::string> errors_of(Rank size, const Body& body, const JobOptions& options) {
  const std::vector<JobOptions> nodes = job_of(size, options);
  std::vector<std::string> errors(nodes.size());
  std::vector<std::jthread> threads;
  threads.reserve(nodes.size());
  for (std::size_t rank = 0; rank < nodes.size(); ++rank) {
    threads.emplace_back([&, rank] { errors[rank] = error_of(body, nodes[rank]); });
  }
  threads.clear();
  return errors;
}

void run_nodes(Rank size, const Body& body, const JobOptions& options) {
  const std::vector<std::string> errors = errors_of(size, body, options);
  for (std::size_t rank = 0; rank < errors.size(); ++rank) {
    if (!errors[rank].empty()) ADD_FAILURE() << "rank " << rank << ": " << errors[rank];
  }
}

int scaled(int rounds) {
  const bool emulated = base::environment("FARSIDE_FABRIC").value_or("shm") != "shm";
  return emulated ? std::max(rounds / 100, std::min(rounds, 10)) : rounds;
}

}  // namespace farside::testing
