// with_mpi STEP...: takes the steps in order, and prints its rank, size and fabric at each "join".
//
// join, finish     start and end a Job, which must agree with MPI if that is running
// init, finalize   the same for MPI
// sum              adds up the ranks with whichever of the two are running
// absent           rank 1 skips the remaining steps, and stays until it is ended

#include <mpi.h>
#include <unistd.h>

#include <cstdlib>
#include <farside/farside.hpp>
#include <iostream>
#include <optional>
#include <string_view>

namespace {

using farside::expect;
using farside::Word;

void sum_with_farside(farside::Node& node) {
  const farside::Region<Word> sum(node, "sum");
  node.fetch_add(sum.on(0), Word(node.rank()));
  farside::Barrier(node, "added").arrive_and_wait();
  expect(node.read(sum.on(0)) == Word(node.size() * (node.size() - 1) / 2));
}

void sum_with_mpi(const farside::Node* node) {
  int rank = 0;
  int size = 0;
  int sum = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  expect(sum == size * (size - 1) / 2);
  expect(node == nullptr || (node->rank() == rank && node->size() == size));
}

}  // namespace

int main(int argc, char** argv) try {
  farside::JobOptions options;
  std::optional<farside::Job> job;
  bool has_mpi = false;
  for (const std::string_view step : std::span(argv + 1, argv + argc)) {
    if (step == "join") {
      const farside::Node& node = job.emplace(options).node();
      std::cout << std::to_string(node.rank()) + " of " + std::to_string(node.size()) + " on " +
                       std::string(node.fabric()) + "\n";
    } else if (step == "finish" && job) {
      job->finish();
      job.reset();
    } else if (step == "init") {
      has_mpi = MPI_Init(nullptr, nullptr) == MPI_SUCCESS;
    } else if (step == "finalize") {
      has_mpi = MPI_Finalize() != MPI_SUCCESS;
    } else if (step == "sum") {
      if (job) sum_with_farside(job->node());
      if (has_mpi) sum_with_mpi(job ? &job->node() : nullptr);
    } else if (step == "absent") {
      options.join_timeout = std::chrono::milliseconds(200);
      const char* rank = std::getenv("PMIX_RANK");  // NOLINT(concurrency-mt-unsafe): one thread
      if (rank != nullptr && rank == std::string_view("1")) return static_cast<int>(sleep(60));
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
