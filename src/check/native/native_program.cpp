#include "check/native/native_program.hpp"

#include <fmt/core.h>

#include "base/budget.hpp"
#include "check/native/node_host.hpp"
#include "check/native/traps.hpp"
#include "core/misuse.hpp"

namespace farside::checker {

using model::Op;
using model::ThreadId;

namespace {

Violation::Kind kind_of(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const ExpectationError&) {
    return Violation::Kind::kExpectation;
  } catch (const RangeError&) {
    return Violation::Kind::kOutOfBounds;
  } catch (...) {
    return Violation::Kind::kException;
  }
}

/// Makes a blocked thread's last attempt again, on the same values. True if it fails as it did.
bool fails_again(Strand& strand, const model::Graph& graph, ThreadId thread) {
  const std::span<const model::OperationId> all = graph.threads()[thread].operations;
  std::vector<Word> yielded;
  for (const model::OperationId id : all.last(graph.operation(all.back()).argument + 1)) {
    if (strand.step(yielded).fingerprint() != graph.operation(id).fingerprint) return false;
    yielded.clear();
    graph.yield(graph.operation(id), yielded);
  }
  return true;
}

}  // namespace

NativeProgram::Thread::Thread(NativeProgram& program, ThreadId number, Node& node,
                              std::uint64_t name)
    : lane(program.stage_, number, node, [&program, this] { program.run(*this); }),
      id(number),
      key(name) {}

NativeProgram::NativeProgram(const CheckOptions& options, const Body& body, Setting setting)
    : body_(body),
      building_waits_(setting.building_waits),
      stage_{Memory(options.nodes, std::move(setting.cuts)),
             options.max_steps,
             {.is_on = options.abstract}},
      builds_(options.nodes) {
  for (Rank rank = 0; rank < options.nodes; ++rank) {
    hosts_.push_back(std::make_unique<NodeHost>(
        *this, core::Host::Identity{rank, options.nodes, options.max_threads, "check"}));
    add_thread(hosts_.back()->node(), mix(0, static_cast<std::uint64_t>(rank)));
  }
}

NativeProgram::~NativeProgram() { abandon(); }

NativeProgram::Thread& NativeProgram::add_thread(Node& node, std::uint64_t key) {
  const auto id = static_cast<ThreadId>(threads_.size());
  Thread& thread = *threads_.emplace_back(std::make_unique<Thread>(*this, id, node, key));
  thread.lane.index = hosts_[static_cast<std::size_t>(node.rank())]->take_index();
  return thread;
}

NativeProgram::Thread& NativeProgram::running() const {
  return *threads_[core::current_lane->owner & ~core::kSimulated];
}

ThreadId NativeProgram::restart() {
  abandon();
  builds_.clear();
  outcome_.clear();
  for (std::size_t rank = 0; rank < hosts_.size(); ++rank) {
    launch(*threads_[rank], [this, &node = hosts_[rank]->node()] { body_(node); });
  }
  return static_cast<ThreadId>(hosts_.size());
}

/// Children first, since they use what their parents own.
void NativeProgram::abandon() {
  while (!launched_.empty()) {
    Thread& thread = *launched_.back();
    launched_.pop_back();
    thread.lane.strand().abandon();
    thread.body = nullptr;
  }
}

void NativeProgram::launch(Thread& thread, std::function<void()> body) {
  thread.lane.reset();
  thread.body = std::move(body);
  thread.spawned = thread.observed = 0;
  thread.is_building = thread.awaits_work = thread.awaits_dismissal = false;
  launched_.push_back(&thread);
}

const model::Instruction& NativeProgram::step(ThreadId thread, std::span<const Word> yielded) {
  const model::Instruction& instruction = threads_[thread]->lane.strand().step(yielded);
  if (stage_.memory.must_restart()) throw Recut{stage_.memory.cuts()};
  if (Traps::saw_foreign_thread()) {
    throw base::LimitReached(
        "the checker cannot model a thread that the program starts itself; use Node::spawn");
  }
  return instruction;
}

void NativeProgram::run(Thread& thread) noexcept {
  VirtualLane& lane = thread.lane;
  try {
    std::exchange(thread.body, nullptr)();
    if (lane.kept_error) std::rethrow_exception(std::exchange(lane.kept_error, nullptr));
    lane.drain("end");
    lane.issue_fence(Op::kEnd, "end").update.operand = thread.observed;  // for its fingerprint
  } catch (...) {
    fail(std::current_exception());
  }
  end_rehearsed_throw();
}

void NativeProgram::fail(const std::exception_ptr& error) noexcept {
  VirtualLane& lane = running().lane;
  if (lane.strand().abandoned()) return;
  const Violation::Kind kind = kind_of(error);
  std::string message = core::message_of(error);
  if (kind != Violation::Kind::kExpectation && lane.where.line() != 0) {
    const std::string place =
        is_in_library(lane.where) ? lane.strand().whereabouts() : "after " + place_text(lane.where);
    message = fmt::format("an exception escaped {}: {}", place, message);
  }
  lane.strand().halt_without_throwing({kind, std::move(message)});
}

NativeProgram::Thread& NativeProgram::spawn(std::function<void()> body) {
  Thread& parent = running();
  Node& node = *parent.lane.node;
  if (parent.spawned == parent.children.size()) {
    parent.children.push_back(&add_thread(node, mix(parent.key, parent.spawned)));
  }
  Thread& child = *parent.children[parent.spawned++];
  if (child.lane.index >= node.max_threads()) {
    parent.lane.strand().halt(
        {std::nullopt, fmt::format("{}: the checker cannot model more than {} threads in the life "
                                   "of a node; raise max_threads",
                                   core::locate(parent.lane.where), node.max_threads())});
  }
  parent.lane.issue_fence(Op::kSpawn, "spawn").argument = child.id;
  if (!parent.lane.strand().abandoned()) launch(child, std::move(body));
  return child;
}

void NativeProgram::join(ThreadId thread, std::string_view function) {
  Strand& strand = running().lane.strand();
  strand.issue(Op::kJoin, function).argument = thread;
  strand.sync();
}

Rank NativeProgram::rank_of(ThreadId thread) const { return threads_[thread]->lane.node->rank(); }

std::string NativeProgram::title_of(ThreadId thread) const {
  const int index = threads_[thread]->lane.index;
  if (index == 0) return fmt::format("rank {}", rank_of(thread));
  return fmt::format("thread {} of rank {}", index, rank_of(thread));
}

const Stop& NativeProgram::stop_of(ThreadId thread) const {
  return threads_[thread]->lane.strand().stop();
}

std::optional<Stop> NativeProgram::unfinished_build() const {
  std::optional<std::string> message = builds_.unfinished();
  if (!message) return std::nullopt;
  return Stop{Violation::Kind::kDeadlock, "deadlock: " + *message};
}

std::optional<Stop> NativeProgram::deadlock(const model::Graph& graph) const {
  const bool bodies_ended = std::ranges::all_of(hosts_, [&](const auto& host) {
    const model::Operation* last = graph.last_operation(static_cast<ThreadId>(host->node().rank()));
    return last != nullptr && last->op == Op::kEnd;
  });
  const auto has_guessed_wrong = [&](const Thread* daemon) {
    return daemon->awaits_dismissal || (daemon->awaits_work && bodies_ended);
  };
  if (std::ranges::any_of(launched_, has_guessed_wrong)) return std::nullopt;

  std::string waiters;
  for (Thread* thread : std::vector(launched_)) {
    const model::Operation* last = graph.last_operation(thread->id);
    if (last == nullptr || last->op != Op::kBlock || thread->awaits_work) continue;
    if (thread->is_building) return unfinished_build();
    if (!fails_again(thread->lane.strand(), graph, thread->id)) {
      return awaits_ordinary_memory(stage_.sites.line(last->tag));
    }
    waiters += fmt::format("{}{} waits for ever at {}", waiters.empty() ? "" : "; ",
                           title_of(thread->id), stage_.sites.line(last->tag));
    if (const Call* call = outermost(thread->lane.strand().call())) {
      waiters += fmt::format(", in {}.{}()", call->object().name(), call->method());
    }
  }
  if (waiters.empty()) return std::nullopt;
  return Stop{Violation::Kind::kDeadlock, "deadlock: " + waiters};
}

}  // namespace farside::checker
