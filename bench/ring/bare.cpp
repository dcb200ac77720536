// The floor of the in-place row: two pinned processes, and a ring of 1 MiB in shared memory. Its
// slots are whole pages, and it has no sizes, checks or sleeping.

#include <array>
#include <atomic>

#include "../peers/peer.hpp"
#include "stream.hpp"

namespace farside::cli::bench {
namespace {

constexpr Word kSlots = 256;
constexpr Word kReportInterval = kSlots / 8;

struct alignas(128) Count {
  Word value;

  void set(Word to) { std::atomic_ref(value).store(to, std::memory_order_release); }
  /// Returns the value once it is at least `least`.
  [[nodiscard]] Word await(Word least) const {
    for (;; relax()) {
      if (const Word seen = load_shared(value); seen >= least) return seen;
    }
  }
};

struct Ring {
  alignas(4096) std::array<std::array<Word, kLongMessageWords>, kSlots> slots;
  Count sent;
  Count taken;
  std::array<Count, 2> arrivals;
};

class BareSide {
 public:
  BareSide(Ring& ring, int rank) : ring_(ring), rank_(static_cast<std::size_t>(rank)) {}

  template <class Build>
  void send(Build build) {
    if (position_ == limit_) {
      limit_ = ring_.taken.await(position_ < kSlots ? 0 : position_ - kSlots + 1) + kSlots;
    }
    build(ring_.slots[position_ % kSlots]);
    ring_.sent.set(++position_);
  }

  template <class Read>
  void receive(Read read) {
    if (position_ == limit_) limit_ = ring_.sent.await(position_ + 1);
    read(ring_.slots[position_ % kSlots]);
    if (++position_ % kReportInterval == 0) ring_.taken.set(position_);
  }

  void spread(std::span<Word> word) {
    if (rank_ == 0) return send([&](LongMessage message) { message[0] = word[0]; });
    receive([&](ConstLongMessage message) { word[0] = message[0]; });
  }

  void barrier() {
    ring_.arrivals[rank_].set(++round_);
    static_cast<void>(ring_.arrivals[1 - rank_].await(round_));
  }

 private:
  Ring& ring_;
  std::size_t rank_;
  Word position_ = 0;
  Word limit_ = 0;
  Word round_ = 0;
};

int run(std::span<char*> arguments) {
  auto& ring = make_shared_across_fork<Ring>();
  return run_two_nodes([&](int rank) {
    BareSide side(ring, rank);
    time_stream_in_place(side, rank, arguments);
  });
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  try {
    return farside::cli::bench::run({argv, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
