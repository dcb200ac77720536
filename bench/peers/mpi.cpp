// MPI's one-sided operations, with a passive target. MPI's default handler makes errors fatal.

#include <mpi.h>

#include <algorithm>
#include <cstdlib>

#include "peer.hpp"

namespace farside::cli::bench {
namespace {

/// Zeroed words on every rank.
class Window {
 public:
  explicit Window(std::size_t count) {
    // Each rank's part starts a page, so that ranks share no cache line.
    MPI_Info info = MPI_INFO_NULL;
    MPI_Info_create(&info);
    MPI_Info_set(info, "alloc_shared_noncontig", "true");
    MPI_Win_allocate(static_cast<MPI_Aint>(count * sizeof(Word)), sizeof(Word), info,
                     MPI_COMM_WORLD, &words_, &handle_);
    MPI_Info_free(&info);
    std::fill_n(words_, count, 0);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() { MPI_Win_free(&handle_); }

  [[nodiscard]] MPI_Win handle() const { return handle_; }
  [[nodiscard]] const Word& operator[](std::size_t index) const { return words_[index]; }

 private:
  Word* words_ = nullptr;
  MPI_Win handle_ = MPI_WIN_NULL;
};

class Mpi {
 public:
  struct Address {
    int rank;
    MPI_Aint index;
  };

  Mpi() {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Win_lock_all(MPI_MODE_NOCHECK, slots_.handle());
  }
  Mpi(const Mpi&) = delete;
  Mpi& operator=(const Mpi&) = delete;
  ~Mpi() { MPI_Win_unlock_all(slots_.handle()); }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  static bool needs_active_target() {
    return std::getenv("BENCH_ACTIVE_TARGET") != nullptr;  // NOLINT(concurrency-mt-unsafe)
  }
  static Address at(int rank, Slot slot) { return {rank, static_cast<MPI_Aint>(slot)}; }
  [[nodiscard]] Word load(Slot slot) const { return load_shared(slots_[slot]); }

  void put(Address to, Word value) { put(slots_, to, value); }
  void signal(Address to, Word value) {
    put(to, value);
    fence(to.rank);
  }
  Word get(Address from) { return get(slots_, from); }
  Word fetch_add(Address at, Word n) {
    Word old = 0;
    MPI_Fetch_and_op(&n, &old, MPI_UINT64_T, at.rank, at.index, MPI_SUM, slots_.handle());
    MPI_Win_flush_local(at.rank, slots_.handle());
    return old;
  }
  void fence(int rank) { MPI_Win_flush(rank, slots_.handle()); }
  static void barrier() { MPI_Barrier(MPI_COMM_WORLD); }
  void await(Slot slot, Word value) const {
    while (load(slot) != value) relax();
  }

  void lock() { MPI_Win_lock(MPI_LOCK_EXCLUSIVE, kTarget, 0, guarded_.handle()); }
  void unlock() { MPI_Win_unlock(kTarget, guarded_.handle()); }
  Word get_guarded() { return get(guarded_, {kTarget, 0}); }
  void put_guarded(Word value) { put(guarded_, {kTarget, 0}, value); }

 private:
  void put(const Window& window, Address to, Word value) {
    outgoing_ = value;
    MPI_Put(&outgoing_, 1, MPI_UINT64_T, to.rank, to.index, 1, MPI_UINT64_T, window.handle());
  }

  static Word get(const Window& window, Address from) {
    Word value = 0;
    MPI_Get(&value, 1, MPI_UINT64_T, from.rank, from.index, 1, MPI_UINT64_T, window.handle());
    MPI_Win_flush_local(from.rank, window.handle());
    return value;
  }

  Window slots_{kSlotWords};
  Window guarded_{1};
  Word outgoing_ = 0;  ///< A put's source must last until the flush or unlock that follows it.
  int rank_ = 0;
  int size_ = 0;
};

void run(std::span<char*> arguments) {
  Mpi side;
  run_row(side,
          {{"put", time_put},
           {"get", time_get},
           {"fetch-add", time_fetch_add},
           {"ping-pong", time_ping_pong},
           {"barrier", time_barrier},
           {"crowded-barrier", time_barrier},
           {"lock", time_lock}},
          arguments);
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  farside::cli::bench::run({argv, argv + argc});
  MPI_Finalize();
}
