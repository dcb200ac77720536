// The same stream through MPI_Bcast.

#include <mpi.h>

#include <exception>

#include "stream.hpp"

namespace {

struct BcastSide {
  static void spread(std::span<farside::cli::bench::Word> message) {
    MPI_Bcast(message.data(), static_cast<int>(message.size_bytes()), MPI_BYTE, 0, MPI_COMM_WORLD);
  }
  static void barrier() { MPI_Barrier(MPI_COMM_WORLD); }
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  try {
    BcastSide side;
    farside::cli::bench::time_stream(side, rank, {argv, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
