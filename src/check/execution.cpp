#include "check/execution.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/budget.hpp"
#include "check/hash.hpp"

namespace farside::checker {

using model::kNone;
using model::ThreadId;

namespace {

/// The histories are pruned when they take this much, or a quarter of the limit on memory.
constexpr std::size_t kMostHistoryBytes = 512 << 20;

Word key_of(std::span<const Word> answer) {
  if (answer.size() == 1) return answer[0];
  Word hash = 0;
  for (const Word word : answer) hash = mix(hash, word);
  return hash;
}

std::size_t bytes_of(const Segment& segment) {
  return sizeof segment + 2 * sizeof(ThreadState) + segment.touches.size() * sizeof(x86::Touch) +
         segment.accesses.size() * sizeof(model::Access);
}

}  // namespace

Execution::Node::Node(Execution& execution, Rank rank)
    : machine(execution.catalog_, rank),
      sharing(execution.catalog_.process(rank), machine.memory(), execution) {}

Execution::Execution(Catalog& catalog) : catalog_(catalog) {
  for (Rank rank = 0; rank < catalog.options.nodes; ++rank) {
    nodes_.emplace_back(*this, rank);
    thread_at(rank);
  }
}

ThreadId Execution::restart() {
  truncate(0);
  steps_.clear();
  has_leftovers_ =
      catalog_.facts.lower_bound({Fact::kLeftover}) != catalog_.facts.lower_bound({Fact::kPolls});
  return static_cast<ThreadId>(nodes_.size());
}

model::OperationId Execution::rewind(const model::Graph& graph, model::OperationId steps) {
  graph_ = &graph;
  retract(steps);
  if (bytes_ > std::min(kMostHistoryBytes, catalog_.options.max_memory.value_or(SIZE_MAX) / 4))
    prune();
  return steps;
}

void Execution::retract(model::OperationId steps) {
  if (steps >= steps_.size()) return;
  truncate(steps_[steps]);
  steps_.resize(steps);
}

void Execution::truncate(std::size_t size) {
  if (path_.size() <= size) return;
  for (const std::size_t mark = path_[size].undo_mark; undo_.size() > mark; undo_.pop_back())
    undo_.back()();
  for (; path_.size() > size; path_.pop_back()) {
    const Taken& taken = path_.back();
    Thread& thread = threads_[taken.segment->thread];
    Node& node = *thread.node;
    thread.last = taken.previous;
    thread.known_at = nullptr;
    node.sharing.undo(taken.sharing_mark);
    node.path.pop_back();
    node.unchanged = std::min(node.unchanged, node.path.size());
  }
}

/// Keeps the path, and what hangs from it without code in between.
void Execution::prune() {
  const auto keep = [](Segment* segment) {
    for (; segment != nullptr; segment = segment->state ? nullptr : segment->first_child)
      segment->is_kept = true;
  };
  for (const Thread& thread : threads_) keep(thread.root);
  for (const Taken& taken : path_) {
    keep(taken.segment);
    if (const Turn* turn = std::get_if<Turn>(&taken.segment->detail)) keep(turn->block);
  }
  std::erase_if(segments_, [](const auto& segment) { return !segment->is_kept; });

  bytes_ = 0;
  for (const auto& segment : segments_) {
    segment->is_kept = false;
    segment->sibling = nullptr;
    if (segment->state) segment->first_child = nullptr;
  }
  for (const Taken& taken : path_) {
    Segment* parent = taken.segment->parent;
    const Turn* turn = std::get_if<Turn>(&parent->detail);
    if (turn == nullptr || turn->block != taken.segment) parent->first_child = taken.segment;
  }
}

[[gnu::noinline]] Execution::Thread& Execution::thread_at(ThreadId id) {
  if (threads_.size() <= id) threads_.resize(id + 1);
  Thread& thread = threads_[id];
  if (thread.root == nullptr) {
    thread.node = &nodes_[catalog_.threads[id].rank];
    thread.root = segments_.emplace_back(thread.node->machine.root_of(id)).get();
  }
  return thread;
}

[[gnu::flatten]] const model::Instruction& Execution::step(ThreadId id,
                                                           std::span<const Word> yielded) {
  steps_.push_back(static_cast<std::uint32_t>(path_.size()));
  Thread& thread = threads_[id];
  Segment* at = thread.last == kNone ? thread.root : path_[thread.last].segment;
  if (at == thread.root && thread.spawn != nullptr) {
    yielded = std::get<Spawn>(thread.spawn->detail).arguments;
  }
  try {
    for (at = &follow(thread, *at, yielded); !at->has_instruction;) {
      const Turn* turn = std::get_if<Turn>(&at->detail);
      if (turn != nullptr && may_cut(thread, *turn)) {
        turn->block->instruction.is_visible = has_writes(*turn);
        take(thread, *(at = turn->block));
      } else {
        const bool asks = turn == nullptr && at->state->asks;
        at = &follow(thread, *at, asks ? answer_to(thread, *at) : std::span<const Word>());
      }
    }
  } catch (const Sharing::Race& race) {
    explore_word(race.address, {race.earlier, race.later});
  }
  if (at->instruction.op == model::Op::kSpawn) thread_at(at->instruction.argument).spawn = at;
  if (at->instruction.op == model::Op::kJoin)
    threads_[at->instruction.argument].join = threads_[id].last;
  return at->instruction;
}

/// Takes the segment that follows `from`.
Segment& Execution::follow(Thread& thread, Segment& from, std::span<const Word> answer) {
  Segment* child = from.first_child;
  if (from.state) {
    const Word key = from.state->asks ? key_of(answer) : 0;
    while (child != nullptr && (child->answer != key || !thread.node->sharing.matches(*child)))
      child = child->sibling;
    if (child == nullptr) child = &extend(*thread.node, from, answer, key);
  }
  take(thread, *child);
  return *child;
}

/// Runs the code after `from`, which has not been given this answer yet.
[[gnu::noinline]] Segment& Execution::extend(Node& node, Segment& from,
                                             std::span<const Word> answer, Word key) {
  constexpr std::uint64_t kRunsPerLook = 1024;
  if (++runs_ % kRunsPerLook == 0) catalog_.look();
  const std::size_t unchanged = std::exchange(node.unchanged, node.path.size());
  base::Budget::charge(sizeof(ThreadState));
  Machine::Segments made = node.machine.extend(from, answer, key, node.path, unchanged);
  Segment& first = *made.front();
  first.sibling = std::exchange(from.first_child, &first);
  for (std::unique_ptr<Segment>& segment : made) {
    bytes_ += bytes_of(*segment);
    segments_.push_back(std::move(segment));
  }
  if (const std::vector<Word> shared = node.sharing.learn(first); shared.empty()) {
    ++node.unchanged;
  } else {
    share(node, shared);
  }
  return first;
}

void Execution::take(Thread& thread, Segment& segment) {
  Node& node = *thread.node;
  const auto place = static_cast<std::uint32_t>(path_.size());
  path_.emplace_back() = {&segment, std::exchange(thread.last, place),
                          static_cast<std::uint32_t>(node.sharing.mark()),
                          static_cast<std::uint32_t>(undo_.size()), false};
  node.path.push_back(&segment);
  path_.back().changes_shared = node.sharing.apply(segment);

  if (!segment.notes.empty()) let_go(segment);
  if (has_leftovers_) watch_leftovers(node, segment);
}

void Execution::save_builds() {
  undo_.emplace_back([this, mark = builds_.mark()] { builds_.undo(mark); });
}

[[gnu::noinline]] void Execution::let_go(const Segment& segment) {
  for (const Note& note : segment.notes) {
    if (note.kind != NoteKind::kLetGo) continue;
    if (undo_.size() == path_.back().undo_mark) save_builds();
    builds_.let_go(catalog_.threads[segment.thread].rank, note.number, segment);
  }
}

/// The path's segments have used these words unwatched, so they are applied again.
void Execution::share(Node& node, std::span<const Word> addresses) {
  node.sharing.undo(0);
  node.machine.memory_after({}, node.unchanged = 0);
  node.sharing.share(addresses);
  for (Thread& thread : threads_) {
    if (thread.node == &node) thread.last = kNone, thread.known_at = nullptr;
  }
  for (Taken& taken : path_) {
    if (threads_[taken.segment->thread].node == &node) taken.sharing_mark = 0;
  }
  for (std::uint32_t place = 0; place < path_.size(); ++place) {
    Taken& taken = path_[place];
    Thread& thread = threads_[taken.segment->thread];
    if (thread.node != &node) continue;
    thread.last = place;
    taken.sharing_mark = static_cast<std::uint32_t>(node.sharing.mark());
    taken.changes_shared = node.sharing.apply(*taken.segment);
  }
}

/// Starts the search again with an ordinary word as a location of the model. `users` are segments
/// of one node that access it.
[[gnu::noinline]] void Execution::explore_word(Word address,
                                               const std::vector<const Segment*>& users) {
  const Rank rank = catalog_.threads[users.front()->thread].rank;
  const Fact fact = {Fact::kRacy, Word(rank), catalog_.process(rank).name_of(address)};
  const auto count = std::ranges::distance(about(catalog_.facts, Fact::kRacy, rank));
  if (std::cmp_less(count, kMostRacyWords) && catalog_.facts.insert(fact).second)
    throw Restart{true};
  std::string places;
  for (const Segment* user : users) {
    places +=
        fmt::format("{}{} before {}", places.empty() ? "" : ", and ",
                    catalog_.title_of(user->thread), catalog_.sites.outer_line(user->site()).text);
  }
  throw base::LimitReached(
      fmt::format("threads race for over {} words of ordinary memory, the last of them {}: {}",
                  count, catalog_.name_of(kOrdinary + Locations::on(rank) + address), places));
}

const Segment* Execution::last_of(ThreadId thread) const {
  return threads_[thread].last == kNone ? nullptr : path_[threads_[thread].last].segment;
}

bool Execution::plainly_precedes(const Segment& earlier, const Segment& later) const {
  const Segment* spawn = threads_[later.thread].spawn;
  if (spawn != nullptr && spawn->thread == earlier.thread && spawn->ordinal >= earlier.ordinal)
    return true;
  const std::uint32_t place = threads_[earlier.thread].join;
  if (place >= path_.size()) return false;
  const Segment& join = *path_[place].segment;
  return join.instruction.op == model::Op::kJoin && join.instruction.argument == earlier.thread &&
         join.thread == later.thread && join.ordinal < later.ordinal;
}

/// A thread's ordinary stores take effect before whatever it does next that another can see. So its
/// code comes before another's if one of its later instructions is among the causes of that.
bool Execution::precedes(const Segment& earlier, const Segment& later) {
  if (plainly_precedes(earlier, later)) return true;
  Thread& thread = threads_[later.thread];
  const auto is_known = [&] {
    return earlier.thread < thread.known.size() && thread.known[earlier.thread] > earlier.ordinal;
  };
  if (thread.known_at == nullptr || (thread.known_at != &later && !is_known()))
    find_causes(thread, later);
  return is_known();
}

void Execution::find_causes(Thread& thread, const Segment& segment) {
  const model::Graph& graph = *graph_;
  const model::Graph::Thread& own = graph.threads()[segment.thread];
  const std::uint32_t cpu = segment.ordinal == 0
                                ? kNone
                                : graph.operation(own.operations[segment.ordinal - 1]).frontier.cpu;
  thread.known.assign(graph.threads().size(), 0);
  thread.known_at = &segment;
  seen_.clear(graph.events().size());
  const auto reach = [&](model::EventId id) {
    if (id != kNone && seen_.insert(id)) stack_.push_back(id);
  };
  reach(cpu == kNone ? own.spawn : graph.operation(own.operations[cpu]).end() - 1);
  while (!stack_.empty()) {
    const model::Event& event = graph.event(stack_.back());
    const model::EventId id = stack_.back();
    stack_.pop_back();
    std::uint32_t& known = thread.known[event.thread];
    known = std::max(known, graph.operation(event.operation).ordinal + 1);
    if (event.lead != id) reach(id - 1);
    if (is_read(event.kind)) reach(event.source);
    for (const model::Link& link : graph.links(event)) {
      for (model::EventId cause = link.first; cause != link.first + link.count; ++cause)
        reach(cause);
    }
  }
}

/// True if another thread could keep this one from a build that others wait for.
bool Execution::is_late(Thread& thread, const Segment& question) {
  const Build& build = std::get<Build>(question.detail);
  if (has_late_build_ || !build.follows_an_answer || std::has_single_bit(build.participants) ||
      build.declaration.name.empty())
    return false;
  find_causes(thread, question);
  thread.known[question.thread] = 0;
  return std::ranges::any_of(thread.known, std::identity());
}

[[gnu::noinline]] std::span<const Word> Execution::answer_to(Thread& thread,
                                                             const Segment& question) {
  const Rank rank = catalog_.threads[question.thread].rank;
  if (const auto* observation = std::get_if<Observation>(&question.detail)) {
    const bool is_taken = std::ranges::any_of(observations_, [&](const Segment* other) {
      const auto& earlier = std::get<Observation>(other->detail);
      return threads_[other->thread].node == thread.node && earlier.job == observation->job &&
             earlier.name == observation->name;
    });
    if (!is_taken) {
      observations_.push_back(&question);
      undo_.emplace_back([this] { observations_.pop_back(); });
    }
    return answer_ = {is_taken ? 0U : 1U};
  }

  save_builds();
  try {
    builds_.check_name(rank, question,
                       [&](const Segment& other) { return precedes(other, question); });
    const Word key = builds_.join(rank, question);
    has_late_build_ |= is_late(thread, question);
    Word daemons = 0;
    for (const Fact& fact : about(catalog_.facts, Fact::kDaemon, shorten(key)))
      daemons |= Word{1} << fact.value % 64;
    return answer_ = {key, daemons, catalog_.facts.count({Fact::kBuildingWaits})};
  } catch (const UsageError& error) {
    return answer_ = {catalog_.intern(error.what())};
  }
}

Subject::Dump Execution::dump() {
  const Segment* last = path_.back().segment;
  Node& node = *threads_[last->thread].node;
  if (const Segment* cut = cut_of(threads_[last->thread])) last = cut;
  while (!last->state) last = last->first_child;
  Subject::Dump dump = {last->state->context.registers, {}};
  x86::Memory& memory =
      node.machine.memory_after(node.path, std::exchange(node.unchanged, node.path.size()));
  memory.for_each_written(
      [&](Word address, Word value) { dump.words.emplace_back(address, value); });
  return dump;
}

}  // namespace farside::checker
