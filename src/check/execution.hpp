#pragma once

#include "check/builds.hpp"
#include "check/machine.hpp"
#include "check/sharing.hpp"
#include "explore/program.hpp"

namespace farside::checker {

/// A user's program on all the nodes of a job, for the search: the threads' histories, and the path
/// through them that the current graph takes. Threads 0 to nodes - 1 are the main ones.
///
/// Its steps throw Restart when they learn a fact, and LimitReached.
class Execution final : public explore::Program, private Sharing::Order {
 public:
  /// The most ordinary words that a node's threads may race for.
  static constexpr std::size_t kMostRacyWords = 256;
  /// The most turns of a loop that are explored because they write.
  static constexpr Word kMostUnrolled = 4;

  /// Borrows the catalog.
  explicit Execution(Catalog& catalog);
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  model::ThreadId restart() override;
  const model::Instruction& step(model::ThreadId id, std::span<const Word> yielded) override;
  model::OperationId rewind(const model::Graph& graph, model::OperationId steps) override;
  void retract(model::OperationId steps) override;

  // How the graph has ended. In endings.cpp.

  /// False if no clock could give the readings that the threads have acted on.
  [[nodiscard]] bool is_timely() const;
  /// When no thread can go on: makes sure that the loops which were cut may be. False if one may
  /// not, and has been explored as far as it will be. Throws Restart.
  bool check_cuts();
  /// After the search has found a deadlock: who waits where.
  enum class Waiting : std::uint8_t { kNobody, kNotForGood, kToBuild, kForGood };
  [[nodiscard]] std::pair<Waiting, Stop> deadlock();
  [[nodiscard]] const Stop& failure() const { return std::get<Stop>(path_.back().segment->detail); }
  [[nodiscard]] const Builds& builds() const { return builds_; }
  /// True if, in any execution so far, a build has depended on what another thread did.
  [[nodiscard]] bool has_late_build() const { return has_late_build_; }
  [[nodiscard]] Outcome outcome() const;
  [[nodiscard]] Inspection inspection() const;
  /// What the nodes have written to standard output and standard error.
  [[nodiscard]] std::string output() const;
  [[nodiscard]] report::Trace trace() const;

  /// Of the thread that has taken the last step.
  Subject::Dump dump();

 private:
  /// A segment on the path.
  struct Taken {
    Segment* segment;
    std::uint32_t previous;  ///< Its thread's, or kNone.
    std::uint32_t sharing_mark;
    std::uint32_t undo_mark;
    bool changes_shared;
  };

  /// A leftover that must be overwritten before it is read.
  struct Watched {
    Leftover leftover;
    Word loop;
    /// The get that overwrites it, once that is waited for.
    const Segment* get = nullptr;
  };

  struct Node {
    Node(Execution& execution, Rank rank);

    Machine machine;
    Sharing sharing;
    std::vector<Segment*> path;
    std::size_t unchanged = 0;  ///< How much of the path the machine's memory reflects.
    std::vector<Watched> watched;
  };

  struct Thread {
    Node* node = nullptr;
    Segment* root = nullptr;
    std::uint32_t last = model::kNone;  ///< On the path.
    const Segment* spawn = nullptr;
    std::uint32_t join = model::kNone;  ///< Where on the path it was last joined.
    /// By thread: how many of its instructions are known to come before segment `known_at`.
    std::vector<std::uint32_t> known;
    const Segment* known_at = nullptr;
  };

  Thread& thread_at(model::ThreadId id);
  Segment& follow(Thread& thread, Segment& from, std::span<const Word> answer);
  Segment& extend(Node& node, Segment& from, std::span<const Word> answer, Word key);
  void take(Thread& thread, Segment& segment);
  void let_go(const Segment& segment);
  void share(Node& node, std::span<const Word> addresses);
  [[noreturn]] void explore_word(Word address, const std::vector<const Segment*>& users);
  [[nodiscard]] const Segment* last_of(model::ThreadId thread) const override;
  [[nodiscard]] bool plainly_precedes(const Segment& earlier, const Segment& later) const override;
  bool precedes(const Segment& earlier, const Segment& later) override;
  void find_causes(Thread& thread, const Segment& segment);
  void truncate(std::size_t size);
  void prune();
  template <class T>
  void save(T& value);
  void save_builds();
  bool is_late(Thread& thread, const Segment& question);
  std::span<const Word> answer_to(Thread& thread, const Segment& question);

  // In cuts.cpp.
  std::vector<Leftover> leftovers_of(const Thread& thread, const Turn& turn);
  bool may_cut(const Thread& thread, const Turn& turn);
  void show_code_before_joins();
  void watch_leftovers(Node& node, const Segment& segment);
  [[nodiscard]] bool is_leftover_read(Watched& watched, const Segment& segment) const;
  [[nodiscard]] bool has_writes(const Turn& turn) const;
  [[nodiscard]] const Segment* cut_of(const Thread& thread) const;
  [[nodiscard]] const Catalog::Call* open_call(const Thread& thread) const;

  Catalog& catalog_;
  const model::Graph* graph_ = nullptr;
  std::deque<Node> nodes_;
  std::vector<Thread> threads_;
  std::vector<std::unique_ptr<Segment>> segments_;
  std::size_t bytes_ = 0;  ///< About what the segments take.
  std::uint64_t runs_ = 0;
  bool has_leftovers_ = false;

  std::vector<Taken> path_;
  std::vector<std::uint32_t> steps_;  ///< Where each starts on the path.
  std::vector<std::function<void()>> undo_;
  Builds builds_;
  bool has_late_build_ = false;
  std::vector<const Segment*> observations_;

  std::vector<Word> answer_;
  model::Marks seen_;
  std::vector<model::EventId> stack_;
};

template <class T>
void Execution::save(T& value) {
  undo_.emplace_back([&value, old = value]() mutable { value = std::move(old); });
}

}  // namespace farside::checker
