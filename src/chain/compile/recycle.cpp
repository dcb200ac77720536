// Indices only grow, so each WAIT and ENABLE needs a new one in every lap. An add cannot carry
// through a big-endian field: each index has a little-endian counter, which an add advances and
// four one-byte moves reverse into the field.
//
// A request must not be edited between being enabled and starting. So the first doorbell cuts the
// lap into a front and a back, and each half writes the new indices of the other.

#include <algorithm>

#include "chain/compile/passes.hpp"

namespace farside::chain::compiler {
namespace {

using wqe::Opcode;

void advance(Address counter, Stride stride, Phase& phase) {
  phase.instructions.push_back(
      {.request = atomic(Opcode::kAdd, counter), .label = "advance an index", .stride = stride});
}

void copy_index(Address counter, const Instruction& instruction, Phase& phase) {
  reverse({counter, sizeof(std::uint32_t)}, instruction.self + wqe::kTargetNumberAt, {},
          phase.moves);
}

void add_barrier(Phase& phase, std::uint32_t queue, Layout& layout) {
  const auto add = [&](Opcode opcode, std::string_view label) {
    phase.barrier.push_back({{.opcode = opcode, .number = queue}, label, {}, layout.new_request()});
  };
  if (phase.ordering == Ordering::kCompletion) add(Opcode::kWait, "completion ordering");
  if (phase.ordering == Ordering::kDoorbell) {
    add(Opcode::kWait, "doorbell ordering");
    add(Opcode::kEnable, "doorbell ordering");
  }
}

}  // namespace

void recycle(Lap& lap, BlockId id, Layout& layout) {
  for (Phase& phase : lap) add_barrier(phase, static_cast<std::uint32_t>(id), layout);
  const auto back = std::ranges::find(lap, Ordering::kDoorbell, &Phase::ordering);
  const auto front = back - 1;

  // The front's indices are renewed for the next lap, and the back's for this one.
  const auto renew = [&](Instruction& instruction, bool is_in_front, Stride stride) {
    const Address counter = layout.new_word("counters");
    instruction.counter = counter;
    copy_index(counter, instruction, is_in_front ? *back : *front);
    advance(counter, stride, is_in_front ? lap.front() : *back);
  };
  if (id == kEntry) renew(lap.front().instructions.front(), true, Stride::kOne);
  for (auto phase = lap.begin(); phase != lap.end(); ++phase) {
    for (Instruction& instruction : phase->barrier) {
      const bool is_wait = instruction.request.opcode == Opcode::kWait;
      renew(instruction, phase <= back, is_wait ? Stride::kCompletions : Stride::kRing);
    }
  }

  // Only a block knows how often it has run, so a jump takes its index from its target.
  advance(layout.jump_counter_of(id), Stride::kRing, lap.front());
  for (Instruction& jump : lap.back().instructions) {
    if (jump.request.number == id && front == lap.begin()) {
      renew(jump, false, Stride::kRing);  // no phase lies between that add and the doorbell
    } else {
      copy_index(layout.jump_counter_of(jump.request.number), jump, *front);
    }
  }
}

}  // namespace farside::chain::compiler
