// Whether a loop may be cut: whether its thread may wait instead of taking a turn.
//
// It may if no execution can tell the turn from none. The search assumes so, and checks that as it
// goes: what the turn leaves in the thread's memory must be overwritten before it is read, and what
// it writes to shared memory must not be seen. Where that fails, it starts again with the turn.

#include <fmt/core.h>

#include <algorithm>

#include "check/execution.hpp"

namespace farside::checker {

using model::Event;
using model::EventId;
using model::kInitial;
using model::kNone;
using model::Op;

namespace {

/// A loop that leaves more behind than this is taken to have a state.
constexpr std::ptrdiff_t kMostLeftovers = 4096;

/// True if the operation is in the turn that its thread is blocked by.
bool is_cut(const model::Graph& graph, const model::Operation& operation) {
  const model::Operation& last = *graph.last_operation(operation.thread);
  return last.op == Op::kBlock && last.ordinal - operation.ordinal <= last.argument;
}

/// For a write in a turn that was cut: true if the execution would differ without the turn.
bool matters(const model::Graph& graph, EventId id, bool is_ordinary) {
  const Event& write = graph.event(id);
  const auto is_of_turn = [&](EventId other) {
    return other != kNone && graph.event(other).thread == write.thread &&
           is_cut(graph, graph.operation_of(other));
  };
  EventId before = write.source;
  while (is_of_turn(before)) before = graph.event(before).source;

  Word found = before == kInitial ? 0 : graph.event(before).value;
  if (before == kInitial && is_ordinary) {  // only a read knows its first value
    const EventId reader = graph.first_reader(write.location, kInitial);
    if (reader == kNone) return true;
    found = graph.event(reader).value;
  }
  if (write.value == found) return false;
  for (EventId read = write.first_reader; read != kNone; read = graph.event(read).next) {
    if (!is_cut(graph, graph.operation_of(read))) return true;
  }
  return !is_of_turn(write.next);
}

}  // namespace

/// What a loop that has a state gets into a buffer counts as a write.
bool Execution::has_writes(const Turn& turn) const {
  return turn.writes ||
         (!turn.leftovers.empty() && catalog_.facts.contains({Fact::kStateful, turn.loop}));
}

/// The turn may have found other values in shared words when its code was run.
std::vector<Leftover> Execution::leftovers_of(const Thread& thread, const Turn& turn) {
  std::vector<Leftover> leftovers = turn.leftovers;
  for (std::uint32_t at = thread.last; path_[at].segment != turn.start; at = path_[at].previous) {
    if (!path_[at].changes_shared) continue;
    for (const SharedTouch& shared : path_[at].segment->shared) {
      if (shared.written == 0 ||
          !thread.node->machine.is_state(shared.touch->address, turn.live_stack))
        continue;
      // A word that the turn changes and changes back may be seen in between, as a mutex's is.
      if (!turn.is_attempt && ((shared.before ^ shared.touch->after) & shared.written) != 0)
        explore_word(shared.touch->address, {path_[at].segment});
      leftovers.push_back(leftover_at(shared.touch->address, false, shared.touch->written));
    }
  }

  return leftovers;
}

bool Execution::may_cut(const Thread& thread, const Turn& turn) {
  Facts& facts = catalog_.facts;
  if (const std::vector<Leftover> leftovers = leftovers_of(thread, turn); !leftovers.empty()) {
    const bool is_stateful = facts.contains({Fact::kStateful, turn.loop});
    const bool is_ordinary =
        std::ranges::any_of(leftovers, [](Leftover it) { return it.is_network == 0; });
    if (is_ordinary && (is_stateful || !turn.is_attempt)) return false;
    if (!is_stateful && catalog_.options.replay.empty()) {
      const std::size_t known = facts.size();
      for (const Leftover leftover : leftovers)
        facts.insert({Fact::kLeftover, turn.loop, std::bit_cast<Word>(leftover)});
      if (facts.size() != known) {
        if (std::ranges::distance(about(facts, Fact::kLeftover, turn.loop)) > kMostLeftovers) {
          facts.insert({Fact::kStateful, turn.loop});
        }
        throw Restart{false};
      }
    }
  }
  if (has_writes(turn) && facts.contains({Fact::kUnrolled, turn.loop, turn.earlier_turns}))
    return false;

  if (turn.gets || turn.puts) {
    const Fact polls = {Fact::kPolls, Word(catalog_.threads[turn.start->thread].rank),
                        turn.puts ? 1U : 0U};
    const bool is_new = facts.insert(polls).second;
    if (turn.gets) facts.insert({Fact::kPolls, polls.key, 0});
    if (is_new && catalog_.reads_counters && catalog_.options.replay.empty()) throw Restart{true};
  }
  return true;
}

/// Also takes from `watched` the bytes that the segment overwrites.
bool Execution::is_leftover_read(Watched& watched, const Segment& segment) const {
  Leftover& leftover = watched.leftover;
  if (leftover.is_network == 0) {
    const auto touch =
        std::ranges::find(segment.touches, Word{leftover.address}, &x86::Touch::address);
    if (touch != segment.touches.end() && (touch->read & leftover.bytes) != 0) return true;
    if (touch != segment.touches.end())
      leftover = leftover_at(leftover.address, false,
                             static_cast<std::uint8_t>(leftover.bytes & ~touch->written));
    if (segment.stack_pointer - 1 - leftover.address < area::kStackBytes) leftover.bytes = 0;
    return false;
  }

  const model::Instruction& instruction = segment.instruction;
  const auto is_it = [&](const model::Access& access) {
    return access.location != kNone &&
           catalog_.locations.address_of(access.location) == leftover.address;
  };
  if (std::ranges::any_of(instruction.reads, is_it)) return true;
  if (std::ranges::any_of(instruction.results, is_it)) watched.get = &segment;
  if (std::ranges::any_of(instruction.writes, is_it) ||
      (watched.get != nullptr && watched.get->thread == segment.thread &&
       std::ranges::count(instruction.awaited, watched.get->ordinal) > 0)) {
    leftover.bytes = 0;
  }
  return false;
}

/// From where a turn could have been taken, it watches what such a turn leaves behind.
void Execution::watch_leftovers(Node& node, const Segment& segment) {
  const auto look = [&] {
    for (Watched& watched : node.watched) {
      if (!is_leftover_read(watched, segment)) continue;
      catalog_.facts.insert({Fact::kStateful, watched.loop});
      throw Restart{false};
    }
    std::erase_if(node.watched, [](const Watched& it) { return it.leftover.bytes == 0; });
  };
  const bool starts_attempt = std::holds_alternative<AttemptStart>(segment.detail);
  const bool may_start_turn = starts_attempt || !segment.instruction.results.empty();
  const Word loop = may_start_turn ? loop_name(catalog_, segment) : 0;
  const bool starts_turn = may_start_turn &&
                           !about(catalog_.facts, Fact::kLeftover, loop).empty() &&
                           !catalog_.facts.contains({Fact::kStateful, loop});
  if (node.watched.empty() && !starts_turn) return;

  save(node.watched);
  if (starts_attempt) look();  // its code comes before the turn
  if (starts_turn) {
    for (const Fact& fact : about(catalog_.facts, Fact::kLeftover, loop)) {
      node.watched.push_back({std::bit_cast<Leftover>(fact.value), loop});
    }
  }
  if (!starts_attempt) look();
}

/// The segment with the turn that the thread is blocked by, or null.
const Segment* Execution::cut_of(const Thread& thread) const {
  const Segment* segment = thread.last == kNone ? nullptr : path_[thread.last].segment;
  if (segment == nullptr || segment->instruction.op != Op::kBlock ||
      segment->instruction.argument == 0)
    return nullptr;
  while (segment->has_instruction) segment = segment->parent;
  return segment;
}

bool Execution::check_cuts() {
  const model::Graph& graph = *graph_;
  for (const Thread& thread : threads_) {
    const Segment* cut = cut_of(thread);
    if (cut == nullptr || !has_writes(std::get<Turn>(cut->detail))) continue;
    const Turn& turn = std::get<Turn>(cut->detail);
    for (EventId id = 0; id < graph.events().size(); ++id) {
      const Event& event = graph.event(id);
      if (event.thread != cut->thread || !is_write(event.kind) || !event.is_shared() ||
          !is_cut(graph, graph.operation_of(id)))
        continue;
      const bool is_leftover = event.kind == model::Kind::kNicLocalWrite &&
                               !catalog_.facts.contains({Fact::kStateful, turn.loop}) &&
                               std::ranges::any_of(turn.leftovers, [&](Leftover it) {
                                 return it.address == catalog_.locations.address_of(event.location);
                               });
      if (is_leftover ||
          !matters(graph, id, (catalog_.locations.address_of(event.location) & kOrdinary) != 0))
        continue;

      if (turn.earlier_turns < kMostUnrolled) {
        catalog_.facts.insert({Fact::kUnrolled, turn.loop, turn.earlier_turns});
        throw Restart{false};
      }
      catalog_.leave_unexplored([&] {
        return fmt::format(
            "{}: each turn of this loop writes something that may be seen, and it may take any "
            "number of them; only {} were explored",
            catalog_.sites.outer_line(cut->site()).text, kMostUnrolled);
      });
      return false;
    }
  }
  return true;
}

}  // namespace farside::checker
