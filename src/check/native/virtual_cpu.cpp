// A virtual lane's CPU: loads, stores, atomics and await.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "check/native/omission.hpp"
#include "check/native/virtual_lane.hpp"
#include "core/misuse.hpp"

namespace farside::checker {

using detail::Address;
using model::Instruction;
using model::Op;

VirtualLane::VirtualLane(Stage& stage, model::ThreadId id, Node& of, std::function<void()> task)
    : stage_(stage), strand_(stage, id, *this, std::move(task)) {
  windows = stage.memory.windows();
  endpoint = this;
  simulator = this;
  traffic.resize(static_cast<std::size_t>(of.size()));
  owner = core::kSimulated | id;
  node = &of;
}

void VirtualLane::reset() {
  strand_.reset();
  std::ranges::fill(traffic, core::Traffic());
  batches = 0;
  kept_error = nullptr;
  where = {};
  books_.pending.clear();
  books_.unflushed.clear();
  books_.unions.clear();
  books_.unfenced = false;
  books_.buffers = 0;
  awaits_ = 0;
  note_change();
}

bool VirtualLane::is_modelled(Address address, std::size_t size) {
  if (size == 0) return false;
  if (stage_.memory.find(address, size) == nullptr) {
    strand_.halt(
        {Violation::Kind::kOutOfBounds,
         fmt::format("{}: {} bytes at address {:#x} are out of bounds: they are not inside "
                     "one region",
                     core::locate(where), size, address)});
    return false;
  }
  if (!stage_.memory.is_within_reach(address, node->rank())) {
    strand_.halt({Violation::Kind::kOutOfBounds,
                  fmt::format("{}: {} is out of bounds: that rank is no host of the region, or "
                              "rank {} does not hold it",
                              core::locate(where), stage_.memory.describe(address), node->rank())});
    return false;
  }
  if (size <= kMaxTransferBytes) return true;
  strand_.halt({std::nullopt, fmt::format("{}: the checker cannot model a transfer of {} bytes; "
                                          "check with at most {}",
                                          core::locate(where), size, kMaxTransferBytes)});
  return false;
}

bool VirtualLane::is_local(Place place, std::size_t size) {
  if (size != 0 && address_of(place) / Memory::on(1) != static_cast<Address>(node->rank()) &&
      !stage_.memory.is_fact(address_of(place))) {
    core::misuse(where,
                 "this Local is another node's; under the checker, nodes must share nothing");
  }
  return is_modelled(address_of(place), size);
}

void VirtualLane::add(List list, Address address, std::size_t size, const void* data) {
  strand_.add(list, [&](std::vector<model::Access>& accesses) {
    stage_.memory.append(address, size, static_cast<const std::byte*>(data), accesses);
  });
}

/// Fresh locations: one for each word that a range at `like` touches.
void VirtualLane::add_private(List list, Address like, std::size_t size, const void* data) {
  strand_.add(list, [&](std::vector<model::Access>& accesses) {
    for (std::size_t done = 0; done < size; done += accesses.back().size) {
      model::Access& access = accesses.emplace_back();
      access.offset = static_cast<std::uint32_t>(done);
      access.size = static_cast<std::uint8_t>(piece_size(like + done, size - done));
      if (data != nullptr) {
        std::memcpy(&access.value, static_cast<const std::byte*>(data) + done, access.size);
      }
    }
  });
}

/// What the last instruction yields; `otherwise` while the thread is being run out.
Word VirtualLane::yielded(Address address, Word otherwise) {
  const std::span<const Word> values = strand_.sync();
  if (values.empty()) return otherwise;
  const Word value = values.front();
  note_read(address, value);
  return value;
}

void VirtualLane::note_read(Address address, Word value) {
  constexpr std::uint32_t kShortThread = 100;  // not worth watching
  if (strand_.issued() < kShortThread || awaits_ > 0) return;
  const std::uint32_t site = stage_.sites.current(where);
  if (++repeats_[mix(mix(site, address), value)] < spin_limit_) return;
  strand_.halt({Violation::Kind::kSpin,
                fmt::format("{}: this loop spins without `await`: it got the same answer {} times "
                            "and changed nothing; put its condition in Node::await",
                            stage_.sites.lines(site), spin_limit_)});
}

void VirtualLane::note_change() {
  if (!repeats_.empty()) repeats_.clear();
  spin_limit_ = kSpinLimit;
}

void VirtualLane::load(void* to, Place from, std::size_t size) {
  if (!is_local(from, size)) {
    std::memset(to, 0, size);
    return;
  }
  for (std::size_t done = 0, piece = 0; done < size; done += piece) {
    const Address address = address_of(from) + done;
    piece = piece_size(address, size - done);
    strand_.issue(Op::kLoad, "load");
    add(&Instruction::reads, address, piece);
    const Word value = yielded(address);
    std::memcpy(static_cast<std::byte*>(to) + done, &value, piece);
  }
}

void VirtualLane::store(Place to, const void* from, std::size_t size, bool padded) {
  if (!is_local(to, size)) return;
  for (std::size_t done = 0, piece = 0; done < size; done += piece) {
    const Address address = address_of(to) + done;
    piece = piece_size(address, size - done);
    strand_.issue(Op::kStore, "store").padded = padded;
    add(&Instruction::writes, address, piece, static_cast<const std::byte*>(from) + done);
  }
  books_.unfenced = true;
  note_change();
  // A buffer is taken to be the thread's own, which a failed attempt may write.
  if (awaits_ > 0 && !stage_.memory.find(address_of(to), size)->name.empty()) {
    detail::this_thread.changed = true;
  }
}

Word VirtualLane::load_word(Address address) {
  Word value = 0;
  load(&value, place_at(address), sizeof value);
  return value;
}

void VirtualLane::store_word(Address address, Word value) {
  put_word({address, 0, static_cast<Rank>(address / Memory::on(1))}, value);
}

Word VirtualLane::update(Place at, fabric::Atomic operation) {
  if (!is_local(at, sizeof(Word))) return 0;
  const model::Update change = update_of(operation);
  issue_fence(Op::kUpdate, name_of(operation)).update = change;
  add(&Instruction::reads, address_of(at), sizeof(Word));
  add(&Instruction::writes, address_of(at), sizeof(Word));
  const Word old = yielded(address_of(at), change.expected);
  if (change.writes(old)) {
    detail::this_thread.changed = true;
    if (change.apply(old) != old) note_change();
  }
  return old;
}

void VirtualLane::view() {
  strand_.halt({std::nullopt,
                fmt::format("{}: the checker cannot model a view, since it does not see accesses "
                            "through plain pointers; use load and store",
                            core::locate(where))});
}

Instruction& VirtualLane::issue_fence(Op op, std::string_view function) {
  books_.unfenced = false;
  return strand_.issue(op, function);
}

void VirtualLane::memory_fence() {
  if (Omission::covers(Ordering::kMemoryFence, where)) return;
  if (books_.unfenced || stage_.spells_out_fences) issue_fence(Op::kFence, "memory_fence");
}

std::uint32_t VirtualLane::choose(std::uint32_t count, std::string_view function) {
  if (count == 1) return 0;
  strand_.issue(Op::kChoose, function).argument = count;
  return static_cast<std::uint32_t>(yielded(0));
}

/// One attempt stands for all, since those that fail leave nothing behind. So with a deadline, an
/// attempt that fails is the one after which the time is up.
bool VirtualLane::await(const core::Await& await) {
  const Where awaited_at = where;
  if (await.deadline != Deadline::max()) return await.done();
  if (Omission::covers(Ordering::kAwait, where)) return await.done(), true;

  if (waitings_.size() == awaits_) waitings_.emplace_back();
  const std::size_t depth = awaits_;
  waitings_[depth].books = books_;
  waitings_[depth].failures.clear();
  for (const Strand::Position start = strand_.position();; books_ = waitings_[depth].books) {
    bool succeeded = false;
    ++awaits_;
    strand_.begin_attempt();
    try {
      succeeded = await.done() || strand_.abandoned();
    } catch (...) {
      awaits_ = depth;
      strand_.end_attempt();
      throw;
    }
    awaits_ = depth;
    std::vector<std::uint64_t>& failures = waitings_[depth].failures;
    const bool failed_before =
        std::ranges::find(failures, strand_.position().seen) != failures.end();
    if (succeeded) {
      strand_.end_attempt();
      if (!failed_before) return true;
      where = awaited_at;
      strand_.halt(awaits_ordinary_memory(core::locate(where)));
      return true;
    }
    if (!failed_before) failures.push_back(strand_.position().seen);
    where = awaited_at;
    if (!books_.pending.empty() && books_.pending.back().ordinal >= start.issued) {
      strand_.end_attempt();
      core::misuse(where,
                   "an await attempt returned false without waiting for what it posted; "
                   "wait for it inside the attempt");
    }
    strand_.fail_attempt(start);
  }
}

}  // namespace farside::checker
