// OpenSHMEM, for its lock, which is first come, first served like StrongLock.

#include <shmem.h>

#include <array>

#include "peer.hpp"

namespace farside::cli::bench {
namespace {

struct Memory {
  alignas(128) std::array<Word, kSlotWords> slots;
  alignas(128) Word guarded;
  alignas(128) long lock;
};

class Shmem {
 public:
  // On the symmetric heap, which peers map. They reach static data only by messages.
  Shmem() : memory_(static_cast<Memory*>(shmem_align(alignof(Memory), sizeof(Memory)))) {
    *memory_ = {};
    barrier();
  }
  Shmem(const Shmem&) = delete;
  Shmem& operator=(const Shmem&) = delete;
  ~Shmem() { shmem_free(memory_); }

  struct Address {
    int rank;
    Word* word;
  };

  static int rank() { return shmem_my_pe(); }
  static int size() { return shmem_n_pes(); }
  Address at(int rank, Slot slot) { return {rank, &memory_->slots[slot]}; }
  [[nodiscard]] Word load(Slot slot) const { return load_shared(memory_->slots[slot]); }

  static void put(Address to, Word value) { shmem_uint64_p(to.word, value, to.rank); }
  static void fence(int /*rank*/) { shmem_quiet(); }
  static void barrier() { shmem_barrier_all(); }

  void lock() { shmem_set_lock(&memory_->lock); }
  void unlock() { shmem_clear_lock(&memory_->lock); }
  Word get_guarded() { return shmem_uint64_g(&memory_->guarded, kTarget); }
  void put_guarded(Word value) { shmem_uint64_p(&memory_->guarded, value, kTarget); }

 private:
  Memory* memory_;
};

void run(std::span<char*> arguments) {
  Shmem side;
  run_row(side, {{"contended-lock", time_contended_lock}}, arguments);
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  shmem_init();
  farside::cli::bench::run({argv, argv + argc});
  shmem_finalize();
}
