#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "check/native/builds.hpp"
#include "check/native/virtual_lane.hpp"
#include "explore/program.hpp"
#include "farside/check.hpp"
#include "model/graph.hpp"

namespace farside::checker {

using Body = std::function<void(Node&)>;

/// Thrown through the search when a word turns out to be accessed in smaller parts than was known.
/// Start again with a new program and these cuts.
struct Recut {
  Cuts cuts;
};

/// What a run depends on, besides the body, the options and the search's choices.
struct Setting {
  Cuts cuts = {};
  /// Building an object waits for the other participants, as it really does. That adds order that
  /// is not promised, so it is only for finding nodes that wait for each other there.
  bool building_waits = false;
};

/// A C++ body on all the nodes of a job, for the search. Threads 0 to nodes - 1 run the body. It
/// must run under `Traps`, in a `Series`.
class NativeProgram final : public Program {
 public:
  /// Borrows the body.
  NativeProgram(const CheckOptions& options, const Body& body, Setting setting = {});
  NativeProgram(const NativeProgram&) = delete;
  NativeProgram& operator=(const NativeProgram&) = delete;
  ~NativeProgram() override;

  model::ThreadId restart() override;
  const model::Instruction& step(model::ThreadId thread, std::span<const Word> yielded) override;

  [[nodiscard]] Stage& stage() { return stage_; }
  [[nodiscard]] const Stage& stage() const { return stage_; }
  [[nodiscard]] Setting setting() const { return {stage_.memory.cuts(), building_waits_}; }

  [[nodiscard]] Rank rank_of(model::ThreadId thread) const;
  /// "rank 1", or "rank 1, thread 2" for a spawned thread.
  [[nodiscard]] std::string title_of(model::ThreadId thread) const;

  // How the current execution has ended.

  [[nodiscard]] const Outcome& outcome() const { return outcome_; }
  [[nodiscard]] const Stop& stop_of(model::ThreadId thread) const;
  [[nodiscard]] bool is_building() const {
    return std::ranges::any_of(launched_, &Thread::is_building);
  }
  /// After a complete execution: an object that a participant never built.
  [[nodiscard]] std::optional<Stop> unfinished_build() const;
  /// After the search has found a deadlock: who waits where. Nothing if only daemons wait.
  [[nodiscard]] std::optional<Stop> deadlock(const model::Graph& graph) const;

 private:
  class NodeHost;
  class Dismissal;
  class Joiner;

  struct Thread {
    Thread(NativeProgram& program, model::ThreadId number, Node& node, std::uint64_t name);

    VirtualLane lane;
    model::ThreadId id;
    std::uint64_t key;  ///< The same in every execution, and in every process.
    /// Its k-th spawn always makes the same thread.
    std::vector<Thread*> children;

    // In this execution.
    std::function<void()> body;
    std::size_t spawned = 0;
    std::uint64_t observed = 0;  ///< A hash.
    bool is_building = false;
    bool awaits_work = false;
    bool awaits_dismissal = false;
  };

  Thread& add_thread(Node& node, std::uint64_t key);
  Thread& running() const;
  void launch(Thread& thread, std::function<void()> body);
  void run(Thread& thread) noexcept;
  Thread& spawn(std::function<void()> body);
  void join(model::ThreadId thread, std::string_view function);
  void fail(const std::exception_ptr& error) noexcept;
  void abandon();

  const Body& body_;
  bool building_waits_;
  Stage stage_;
  Builds builds_;
  Outcome outcome_;
  std::vector<std::unique_ptr<NodeHost>> hosts_;
  std::vector<std::unique_ptr<Thread>> threads_;
  std::vector<Thread*> launched_;
};

}  // namespace farside::checker
