// Sorts a block's requests into phases by their hazards, and chooses the ordering between phases.

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <map>
#include <vector>

#include "chain/compile/code.hpp"
#include "chain/compile/layout.hpp"
#include "chain/compile/passes.hpp"

namespace farside::chain::compiler {
namespace {

using wqe::Opcode;

/// The bytes that something may read and write.
struct Footprint {
  std::vector<Span> reads{};
  std::vector<Span> writes{};
};

/// An imaginary byte that stands for all that others can see: the call, the grants, a fault and the
/// reply. Whatever touches one of those counts as writing it, so they keep the order of the source.
constexpr Span kOutside{kUnplaced - 1, 1};

Footprint footprint_of(const Move& move) { return {{move.from}, {{move.to, move.from.size}}}; }

Footprint footprint_of(const wqe::Request& request, const Layout& layout) {
  Footprint footprint;
  const auto touch = [&](std::vector<Span>& spans, std::uint32_t key, Span span) {
    spans.push_back(key == kOwnKey ? span : layout.span_of_key(key));
    if (key != kOwnKey) footprint.writes.push_back(kOutside);
  };
  const auto touch_data = [&](std::vector<Span>& spans) {
    std::uint64_t total = 0;
    for (const wqe::Data& data : request.data) {
      touch(spans, data.key, {data.address, data.length});
      total += data.length;
    }
    return total;
  };
  const auto [key, address] = request.remote;
  switch (request.opcode) {
    case Opcode::kRead:
      touch(footprint.reads, key, {address, touch_data(footprint.writes)});
      break;
    case Opcode::kWrite:
      touch(footprint.writes, key, {address, touch_data(footprint.reads)});
      break;
    case Opcode::kCompareSwap:
    case Opcode::kAdd:
      touch(footprint.writes, key, {address, sizeof(Word)});
      break;
    case Opcode::kSend:
      touch_data(footprint.reads);
      footprint.writes.push_back(kOutside);
      break;
    case Opcode::kEnableReceive:
      footprint.writes = {layout.arguments(), kOutside};
      break;
    default:
      break;
  }
  return footprint;
}

/// Remembers, for each byte, the phases that last read and wrote it.
class Hazards {
 public:
  /// The first phase in which nothing recorded so far conflicts with `footprint`.
  [[nodiscard]] std::size_t earliest(const Footprint& footprint) {
    std::size_t phase = 0;
    for_each_run(footprint.reads, [&](FirstFree& run) { phase = std::max(phase, run.to_read); });
    for_each_run(footprint.writes, [&](FirstFree& run) { phase = std::max(phase, run.to_write); });
    return phase;
  }

  void record(const Footprint& footprint, std::size_t phase) {
    for_each_run(footprint.reads,
                 [&](FirstFree& run) { run.to_write = std::max(run.to_write, phase + 1); });
    for_each_run(footprint.writes, [&](FirstFree& run) { run = {phase + 1, phase + 1}; });
  }

 private:
  /// The first phases that may read, and write, a run of bytes.
  struct FirstFree {
    std::size_t to_read = 0;
    std::size_t to_write = 0;
  };

  template <class Visit>
  void for_each_run(const std::vector<Span>& spans, Visit visit) {
    const auto split = [&](Address at) {
      return runs_.try_emplace(at, std::prev(runs_.upper_bound(at))->second).first;
    };
    for (const Span& span : spans) {
      const auto end = split(span.end());
      for (auto run = split(span.address); run != end; ++run) visit(run->second);
    }
  }

  std::map<Address, FirstFree> runs_{{0, FirstFree{0, 0}}};  ///< Keyed by first byte.
};

/// One of the phases from `first` to `last` must start with a doorbell.
struct DoorbellRange {
  std::size_t first = 0;
  std::size_t last = 0;
};

/// Puts each move and request in the earliest phase that has no conflict with those before it.
class Scheduler {
 public:
  explicit Scheduler(const Layout& layout) : layout_(layout) {}

  void place(const Move& move) {
    const std::size_t phase = reserve(footprint_of(move), 0);
    lap_[phase].moves.push_back(move);
  }

  void place(const Instruction& instruction, std::size_t not_before = 0) {
    // Fetching a request reads its bytes, and is the one read that a WAIT does not hold back.
    const std::size_t edited = hazards_.earliest({.reads = {{instruction.self, kMaxRequestSize}}});
    const std::size_t phase =
        reserve(footprint_of(instruction.request, layout_), std::max(not_before, edited));
    lap_[phase].instructions.push_back(instruction);
    if (edited > 0) doorbells_.push_back({edited, phase});
  }

  /// A jump waits for all of its block: no hazard crosses from one queue to another.
  void place_jumps(const std::vector<Instruction>& jumps) {
    const std::size_t last = std::max<std::size_t>(lap_.size(), 2);
    for (const Instruction& jump : jumps) place(jump, last);
    doorbells_.push_back({1, last - 1});  // recycle() needs one before the jumps
  }

  /// Uses the fewest doorbells that cover all the ranges, by ringing each as late as it may be.
  Lap finish(const TestOptions& testing) && {
    if (testing.weaken_doorbells) doorbells_ = {{1, 1}};
    for (std::size_t i = 1; i < lap_.size(); ++i) {
      const bool is_inner = i > 1 && i + 1 < lap_.size();
      if (!is_inner || !testing.weaken_completions) lap_[i].ordering = Ordering::kCompletion;
    }
    std::ranges::sort(doorbells_, {}, &DoorbellRange::last);
    std::size_t rung = 0;
    for (const DoorbellRange& range : doorbells_) {
      if (rung < range.first) rung = range.last;
      lap_[rung].ordering = Ordering::kDoorbell;
    }
    return std::move(lap_);
  }

 private:
  std::size_t reserve(const Footprint& footprint, std::size_t not_before) {
    const std::size_t phase = std::max(not_before, hazards_.earliest(footprint));
    hazards_.record(footprint, phase);
    if (phase >= lap_.size()) lap_.resize(phase + 1);
    return phase;
  }

  const Layout& layout_;
  Hazards hazards_;
  Lap lap_;
  std::vector<DoorbellRange> doorbells_;
};

}  // namespace

Lap order(const Lowered& block, const Layout& layout, const TestOptions& testing) {
  Scheduler scheduler(layout);
  for (const auto& item : block.body) {
    std::visit([&](const auto& one) { scheduler.place(one); }, item);
  }
  scheduler.place_jumps(block.jumps);
  return std::move(scheduler).finish(testing);
}

}  // namespace farside::chain::compiler
