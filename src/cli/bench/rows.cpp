#include "cli/bench/rows.hpp"

#include <array>

#include "cli/bench/workloads.hpp"
#include "farside/farside.hpp"

namespace farside::cli::bench {
namespace {

/// Farside as a side, through the public API alone.
class Ours {
 public:
  explicit Ours(Node& node)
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

template <Result (*Workload)(Ours&, Budget)>
Result ours(Node& node, Budget budget) {
  Ours side(node);
  return Workload(side, budget);
}

constexpr std::array kRows = {
    Row{"put", "8-byte put and global fence", 2, ours<time_put>},
    Row{"get", "8-byte get", 2, ours<time_get>},
    Row{"fetch-add", "fetch-add", 2, ours<time_fetch_add>},
    Row{"ping-pong", "put ping-pong, one way", 2, ours<time_ping_pong>},
    Row{"barrier", "barrier", 2, ours<time_barrier>},
    Row{"crowded-barrier", "barrier, 8 processes on 2 cores", 8, ours<time_barrier>},
    Row{"lock", "StrongLock, read, put, unlock", 2, ours<time_lock>},
    Row{"contended-lock", "StrongLock, read, put, unlock; contended", 2, ours<time_contended_lock>},
    Row{"block-put", "1 MiB put and global fence", 2, ours<time_block_put>},
};

}  // namespace

std::span<const Row> rows() { return kRows; }

}  // namespace farside::cli::bench
