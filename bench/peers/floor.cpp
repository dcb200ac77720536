// The baseline that no library can beat: two processes on shared cache lines.

#include <array>
#include <atomic>
#include <cstring>

#include "peer.hpp"

namespace farside::cli::bench {
namespace {

struct Memory {
  alignas(4096) std::array<Word, kBlockWords> source;
  alignas(4096) std::array<Word, kBlockWords> block;
  alignas(128) std::array<Word, kSlotWords> slots;
  alignas(128) Word arrivals;
};
using Machine = std::array<Memory, 2>;

class Floor {
 public:
  Floor(Machine& machine, int rank) : machine_(machine), rank_(rank), mine_(of(rank)) {}

  [[nodiscard]] int rank() const { return rank_; }
  static int size() { return 2; }
  Word* at(int rank, Slot slot) { return &of(rank).slots[slot]; }
  [[nodiscard]] Word load(Slot slot) const { return load_shared(mine_.slots[slot]); }

  static void put(Word* to, Word value) {
    std::atomic_ref(*to).store(value, std::memory_order_release);
  }
  static void signal(Word* to, Word value) { put(to, value); }
  static Word get(const Word* from) { return load_shared(*from); }
  static Word fetch_add(Word* at, Word n) { return std::atomic_ref(*at).fetch_add(n); }
  static void fence(int /*rank*/) {
#if defined(__x86_64__)
    asm volatile("lock orl $0, -128(%%rsp)" ::: "memory", "cc");  // some compilers use mfence
#else
    std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
  }
  void await(Slot slot, Word value) const {
    while (load(slot) != value) relax();
  }
  void barrier() {
    const Word round = ++round_;
    put(&of(1 - rank_).arrivals, round);
    while (load_shared(mine_.arrivals) < round) relax();
  }

  std::span<Word> source() { return mine_.source; }
  std::span<Word> block() { return mine_.block; }
  void put_block() { std::memcpy(of(kTarget).block.data(), mine_.source.data(), kBlockBytes); }

 private:
  Memory& of(int rank) { return machine_[static_cast<std::size_t>(rank)]; }

  Machine& machine_;
  int rank_;
  Memory& mine_;
  Word round_ = 0;
};

int run(std::span<char*> arguments) {
  auto& machine = make_shared_across_fork<Machine>();
  return run_two_nodes([&](int rank) {
    Floor side(machine, rank);
    run_row(side,
            {{"put", time_put},
             {"get", time_get},
             {"fetch-add", time_fetch_add},
             {"ping-pong", time_ping_pong},
             {"barrier", time_barrier},
             {"block-put", time_block_put}},
            arguments);
  });
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) { return farside::cli::bench::run({argv, argv + argc}); }
