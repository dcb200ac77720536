#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "explore/choices.hpp"
#include "explore/player.hpp"
#include "explore/program.hpp"
#include "explore/revisits.hpp"

namespace farside::explore {

/// How one line of a search ends.
enum class Ending : std::uint8_t {
  kComplete,  ///< Every thread has ended. The program is in its final state.
  kDeadlock,  ///< The rest wait for what the latest values do not give them.
  kFailed,    ///< The program said so, in the graph's last operation.
  kBlocked,   ///< The rest wait, but one of them for a value that has come since.
  kDeadEnd,   ///< The search has no use for this graph, which may not even be consistent.
};

/// Visits every execution of a program that the model allows, once each, depth first. It holds only
/// the path to the current one. docs/search.md explains it.
class Search {
 public:
  explicit Search(Program& program, model::Waivers waivers = {});
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;

  /// Goes on to the next ending, or returns nothing once there is none. Each call does a bounded
  /// amount of work, if the program's threads are finite.
  std::optional<Ending> next();

  /// The graph of the last ending.
  [[nodiscard]] const Graph& graph() const { return level_->graph; }

  /// A guess at the number of complete executions that are still to come. It tends to be low.
  [[nodiscard]] double remaining() const;

  /// Has `pulse` called now and then within a long execution. If it throws, the search is over.
  void set_pulse(std::function<void()> pulse) { pulse_ = std::move(pulse); }

  /// Splitting, just after a complete execution: of two copies of a search, one keeps only a branch
  /// near the root, and the other all but that.
  [[nodiscard]] bool can_split() const { return branch_to_split().has_value(); }
  void keep_only_branch();
  void give_branch_away();

 private:
  /// A graph, and the revisit that made it.
  struct Level {
    Graph graph;
    EventId write = model::kNone;
    EventId read = model::kNone;
    Revisits::Companions companions = Revisits::kAlone;
    std::size_t depth = 0;
    model::OperationId shared =
        0;  ///< It starts with this many of the operations that it came from.
  };

  /// A fork in the path: the ways to place an event, or the start of an await attempt.
  struct Frame {
    Level* level;
    Graph::Mark mark;
    std::uint32_t attempt;  ///< The frame of the attempt that it is in, or kNone.
    EventId event;          ///< kNone for the start of an attempt.

    // In `options_`: placements from `begin`, then reads to revisit from `revisits`.
    std::uint32_t begin;
    std::uint32_t revisits;
    std::uint32_t end;
    std::uint32_t next;
    std::uint64_t completed;  ///< The search's count when the current option was taken.

    // For the start of an attempt. Its failures are put off until it is seen to succeed somehow.
    // If it never does, the thread sleeps instead, and others run first.
    model::ThreadId thread = model::kNone;
    bool can_succeed = false;
    bool making_up = false;  ///< On a second pass, for the failures that were put off.
    std::uint32_t put_off = 0;
    std::uint64_t locations = 0;
  };

  /// What the options other than a frame's first have led to.
  struct Harvest {
    std::uint64_t options = 0;
    std::uint64_t executions = 0;
  };

  Graph& current() { return level_->graph; }

  Ending extend();
  bool backtrack();
  void note_harvest(Frame& frame);
  bool resume(std::uint32_t index);
  bool take(Frame& frame);
  Frame& push_frame(EventId event);

  [[nodiscard]] EventId next_event() const;
  bool branch(EventId id);
  bool place(EventId id, EventId choice);
  void keep_revisiting_sources(EventId read, std::size_t begin);
  void revisit(EventId write, EventId read, std::size_t way);

  std::optional<Ending> run_a_thread();
  std::optional<Ending> run(model::ThreadId thread, const model::Instruction& instruction,
                            bool may_sleep);
  bool keep_failure(model::ThreadId thread, std::uint32_t length);
  void close_attempt();
  bool resume_attempt(Frame& frame);

  [[nodiscard]] std::optional<std::size_t> branch_to_split() const;

  Player player_;
  Choices choices_;
  Revisits revisits_;

  std::deque<Level> levels_;
  Level* level_ = &levels_.front();
  std::vector<Frame> frames_;
  std::vector<EventId> options_;
  bool started_ = false;

  std::function<void()> pulse_;
  std::uint64_t completed_ = 0;
  std::vector<Harvest> harvests_;  ///< By the number of operations in the frame's graph.

  /// The program has been told of the choices in this many frames.
  std::size_t told_ = 0;
  /// The frame of the attempt whose outcome is not yet known, or kNone.
  std::uint32_t attempt_ = model::kNone;
  /// By thread: a filter of the locations whose writes wake it; 0 if it is awake.
  std::vector<std::uint64_t> sleepers_;
};

}  // namespace farside::explore
