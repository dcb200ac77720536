#include "chain/compile/hazards.hpp"

#include <algorithm>
#include <iterator>

namespace farside::chain::compiler {
namespace {

using wqe::Opcode;

/// Stands for all that others can see: the call, the grants, a fault and the reply. Whatever
/// touches one of them counts as writing it, and so they keep the order of the source.
constexpr Span kOutside{kUnplaced - 1, 1};

}  // namespace

Footprint footprint_of(const Move& move) { return {{move.from}, {{move.to, move.from.size}}}; }

Footprint footprint_of(const wqe::Request& request, const Layout& layout) {
  Footprint footprint;
  const auto touch = [&](std::vector<Span>& spans, std::uint32_t key, Span span) {
    spans.push_back(key == kOwnKey ? span : layout.window_of(key));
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

template <class Visit>
void Hazards::for_each_run(const std::vector<Span>& spans, Visit visit) {
  const auto split = [&](Address at) {
    return runs_.try_emplace(at, std::prev(runs_.upper_bound(at))->second).first;
  };
  for (const Span& span : spans) {
    const auto end = split(span.end());
    for (auto run = split(span.address); run != end; ++run) visit(run->second);
  }
}

std::size_t Hazards::earliest(const Footprint& footprint) {
  std::size_t phase = 0;
  for_each_run(footprint.reads, [&](Free& run) { phase = std::max(phase, run.to_read); });
  for_each_run(footprint.writes, [&](Free& run) { phase = std::max(phase, run.to_write); });
  return phase;
}

void Hazards::record(const Footprint& footprint, std::size_t phase) {
  for_each_run(footprint.reads,
               [&](Free& run) { run.to_write = std::max(run.to_write, phase + 1); });
  for_each_run(footprint.writes, [&](Free& run) { run = {phase + 1, phase + 1}; });
}

}  // namespace farside::chain::compiler
