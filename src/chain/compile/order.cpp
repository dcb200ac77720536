#include <algorithm>

#include "chain/compile/hazards.hpp"
#include "chain/compile/passes.hpp"

namespace farside::chain::compiler {
namespace {

/// One of the phases from `first` to `last` must start with a doorbell.
struct Need {
  std::size_t first = 0;
  std::size_t last = 0;
};

class Scheduler {
 public:
  explicit Scheduler(const Layout& layout) : layout_(layout) {}

  void place(const Move& move) {
    const std::size_t phase = reserve(footprint_of(move), 0);
    lap_[phase].moves.push_back(move);
  }

  void place(const Work& work, std::size_t not_before = 0) {
    // Fetching a request reads its bytes, and is the one read that a WAIT does not hold back.
    const std::size_t edited = hazards_.earliest({.reads = {{work.self, kMaxRequestSize}}});
    const std::size_t phase =
        reserve(footprint_of(work.request, layout_), std::max(not_before, edited));
    lap_[phase].work.push_back(work);
    if (edited > 0) needs_.push_back({edited, phase});
  }

  /// A jump waits for all of its block: no hazard crosses from one queue to another.
  void place_jumps(const std::vector<Work>& jumps) {
    const std::size_t last = std::max<std::size_t>(lap_.size(), 2);
    for (const Work& jump : jumps) place(jump, last);
    needs_.push_back({1, last - 1});  // for recycling
  }

  /// Meets every need with the fewest doorbells, by ringing each as late as it may be.
  Lap finish(const Tweaks& tweaks) && {
    if (tweaks.weaken_doorbells) needs_ = {{1, 1}};
    for (std::size_t i = 1; i < lap_.size(); ++i) {
      const bool is_inner = i > 1 && i + 1 < lap_.size();
      if (!is_inner || !tweaks.weaken_completions) lap_[i].ordering = Ordering::kCompletion;
    }
    std::ranges::sort(needs_, {}, &Need::last);
    std::size_t rung = 0;
    for (const Need& need : needs_) {
      if (rung < need.first) rung = need.last;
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
  std::vector<Need> needs_;
};

}  // namespace

Lap order(const Lowered& block, const Layout& layout, const Tweaks& tweaks) {
  Scheduler scheduler(layout);
  for (const auto& item : block.body) {
    std::visit([&](const auto& one) { scheduler.place(one); }, item);
  }
  scheduler.place_jumps(block.jumps);
  return std::move(scheduler).finish(tweaks);
}

}  // namespace farside::chain::compiler
