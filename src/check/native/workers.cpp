// One search in several processes. A worker that sees a free seat forks, and the two split what is
// left of its search. Each reports on its own part, and the calling process adds the parts up.

#include "check/native/workers.hpp"

#include <fmt/core.h>

#include <cstring>
#include <numeric>

#include "check/native/crew.hpp"
#include "check/native/judge.hpp"
#include "check/native/pulse.hpp"
#include "check/native/report_codec.hpp"

namespace farside::checker {
namespace {

using Clock = Pulse::Clock;

/// What the workers and the calling process all see.
struct Board {
  std::atomic<bool> settled;  ///< The rest of the search is not needed.
  alignas(64) std::atomic<std::uint64_t> executions;
  alignas(64) std::array<std::atomic<double>, limits::kMaxCheckJobs> remaining;  ///< By seat.
};

// A worker's message is one of these letters, and then a report or cuts.
constexpr char kReport = 'R';
constexpr char kCuts = 'C';

std::string encode_cuts(const Cuts& cuts) {
  std::string bytes;
  for (const auto& [word, starts] : cuts) {
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
    bytes.push_back(static_cast<char>(starts));
  }
  return bytes;
}

void merge_cuts(Cuts& cuts, std::string_view bytes) {
  for (Cuts::key_type word = 0; bytes.size() > sizeof word; bytes.remove_prefix(sizeof word + 1)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    cuts[word] |= static_cast<std::uint8_t>(bytes[sizeof word]);
  }
}

class Worker final : public Watcher {
 public:
  Worker(const Task& task, Crew& crew, const Shared<Board>& board)
      : task_(task), crew_(crew), board_(board) {}

  /// Returns its message, here and in each copy.
  std::string run() {
    task_.traps.restart_watchdog();
    try {
      explore_all(task_, report_, *this);
    } catch (const Recut& recut) {
      return kCuts + encode_cuts(recut.cuts);
    } catch (const std::exception& error) {
      cut_short(report_, error.what());
    }
    board_->remaining[crew_.seat()] = 0;
    return kReport + encode_report(report_);
  }

 private:
  /// A worker searches for this many times as long as its last fork took, before the next.
  static constexpr int kWorkPerFork = 4;

  void look(const Search& search) override {
    if (board_->settled) throw base::LimitReached("another worker has ended the search");
    board_->remaining[crew_.seat()] = search.remaining();
  }

  void before_counting() override {
    if (const std::uint64_t before = board_->executions++;
        task_.options.max_executions && before >= *task_.options.max_executions) {
      throw base::LimitReached(
          fmt::format("the limit of {} executions was reached", *task_.options.max_executions));
    }
  }

  void after_counting(Search& search) override {
    if (!crew_.has_room()) return;
    const Clock::time_point start = Clock::now();
    if (start < next_fork_ || board_->settled || !search.can_split()) return;
    const Crew::Forked forked = crew_.fork();
    if (forked == Crew::Forked::kOriginal) search.give_branch_away();
    if (forked == Crew::Forked::kCopy) {
      task_.traps.restart_watchdog();
      search.keep_only_branch();
      report_ = {};
    }
    const Clock::time_point end = Clock::now();
    next_fork_ = end + kWorkPerFork * std::min<Clock::duration>(end - start, kLookPeriod);
  }

  const Task& task_;
  Crew& crew_;
  const Shared<Board>& board_;
  CheckReport report_;
  Clock::time_point next_fork_;
};

CheckProgress progress_on(const Shared<Board>& board) {
  return progress_of(board->executions,
                     std::accumulate(board->remaining.begin(), board->remaining.end(), 0.0));
}

}  // namespace

void explore_with_workers(const Task& task, CheckReport& report) {
  // Once the verdict is settled, the others have this long to say what they have seen.
  constexpr std::chrono::seconds kGrace(1);

  const Shared<Board> board;
  Crew crew(task.options.jobs, [&](Crew& own) { return Worker(task, own, board).run(); });
  Cuts cuts;
  Pulse progress(kProgressPeriod);
  for (auto end = Clock::time_point::max(); !crew.is_done() && Clock::now() < end;) {
    if (const std::optional<std::string> message = crew.receive(kLookPeriod)) {
      const std::string_view content = std::string_view(*message).substr(1);
      if (message->front() == kCuts) merge_cuts(cuts, content);
      if (message->front() == kReport) merge(report, decode_report(content));
    }
    try {
      task.budget.check();
    } catch (const base::LimitReached& limit) {
      cut_short(report, limit.what());
    }
    if (report.outcomes.size() > Judge::kMaxOutcomes) {
      cut_short(report,
                fmt::format("there are over {} outcomes; observe less", Judge::kMaxOutcomes));
    }
    if (board->settled) continue;
    if (report.verdict != Verdict::kVerified || !cuts.empty()) {
      board->settled = true;
      end = Clock::now() + kGrace;
    } else if (task.options.on_progress && progress.is_due()) {
      task.options.on_progress(progress_on(board));
    }
  }
  if (!cuts.empty() && !report.violation) throw Recut{std::move(cuts)};
  if (const std::optional<std::string> loss = crew.loss()) cut_short(report, *loss);
}

}  // namespace farside::checker
