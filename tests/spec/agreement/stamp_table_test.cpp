// The stamp table says of raw operations exactly what the model does.

#include <gtest/gtest.h>

#include <set>
#include <string>
#include <vector>

#include "model/consistency.hpp"
#include "spec/raw_stamps.hpp"

namespace farside::testing {
namespace {

using model::Op;

/// The model has no instruction for a global fence. It is a get, a wait for that, and a fence.
using RawCall = std::vector<Op>;
std::vector<RawCall> raw_calls() {
  return {{Op::kLoad},        {Op::kStore},
          {Op::kUpdate},      {Op::kFence},
          {Op::kWait},        {Op::kPut},
          {Op::kGet},         {Op::kAtomic},
          {Op::kRemoteFence}, {Op::kGet, Op::kWait, Op::kFence}};
}

/// A stamp, and the moment at which it takes effect.
struct Effect {
  spec::Stamp stamp;
  model::Point point;
};

/// One thread whose calls share no location, so that nothing but program order relates them.
class LoneThread {
 public:
  LoneThread() { graph_.reset(1); }

  std::vector<Effect> make(const RawCall& call, Rank peer) {
    const auto first = static_cast<std::uint32_t>(graph_.operations().size());
    const std::size_t old_events = graph_.events().size();
    for (const Op op : call) {
      issue(op, peer, std::span(&first, op == Op::kWait && call.size() > 1 ? 1 : 0));
    }
    if (call.size() > 1) return {{spec::GF(peer), graph_.events().back().effect()}};
    std::vector<Effect> effects;
    for (const model::Event& event : graph_.events().subspan(old_events)) {
      effects.push_back({spec::stamp_of(event.kind, peer), event.effect()});
    }
    return effects;
  }

  Effect wait_for_first() {
    const std::uint32_t first = 0;
    issue(Op::kWait, 0, {&first, 1});
    return {spec::WT, graph_.events().back().effect()};
  }

  bool can_swap(Effect earlier, Effect later) const {
    const model::Edge overtakes = {later.point, earlier.point, model::Rule::kProgramOrder};
    return model::Consistency().allows(graph_, {&overtakes, 1});
  }

 private:
  void issue(Op op, Rank peer, std::span<const std::uint32_t> awaited) {
    const model::Access word = {.location = locations_++};
    const model::Access other = {.location = locations_++};
    const bool updates = op == Op::kUpdate || op == Op::kAtomic;
    model::Instruction instruction = {.op = op, .peer = peer, .awaited = awaited};
    if (updates || op == Op::kLoad || op == Op::kPut || op == Op::kGet) {
      instruction.reads = {&word, 1};
    }
    if (updates || op == Op::kStore || op == Op::kPut) {
      instruction.writes = {updates ? &word : &other, 1};
    }
    if (op == Op::kGet || op == Op::kAtomic) instruction.results = {&other, 1};
    const model::Operation declared = graph_.operation(graph_.add_instruction(0, instruction));
    for (model::EventId id = declared.first; id != declared.end(); ++id) graph_.place(id);
  }

  model::Graph graph_;
  model::Location locations_ = 0;
};

TEST(StampTable, APairIsPreservedExactlyIfTheModelCannotReorderIt) {
  std::set<std::pair<spec::Stamp::Kind, spec::Stamp::Kind>> entries;
  for (const RawCall& first : raw_calls()) {
    for (const RawCall& second : raw_calls()) {
      for (const Rank second_peer : {1, 2}) {
        LoneThread thread;
        const std::vector<Effect> earlier = thread.make(first, 1);
        for (const Effect after : thread.make(second, second_peer)) {
          for (const Effect before : earlier) {
            EXPECT_NE(is_preserved(before.stamp, after.stamp), thread.can_swap(before, after))
                << to_string(before.stamp) << " then " << to_string(after.stamp);
            entries.emplace(before.stamp.kind, after.stamp.kind);
          }
        }
      }
    }
  }
  EXPECT_EQ(entries.size(), 12U * 12U);
}

/// That order is an edge of the raw operations' specification, and no entry of the table.
TEST(StampTable, AWaitForAnOperationFollowsAllOfItButTheRemoteWrite) {
  for (const Op op : {Op::kPut, Op::kGet, Op::kAtomic}) {
    LoneThread thread;
    const std::vector<Effect> posted = thread.make({op}, 1);
    const Effect wait = thread.wait_for_first();
    for (const Effect effect : posted) {
      EXPECT_EQ(thread.can_swap(effect, wait), effect.stamp == spec::NRW(1))
          << to_string(effect.stamp);
    }
  }
}

}  // namespace
}  // namespace farside::testing
