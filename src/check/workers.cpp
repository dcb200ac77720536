// One search in several processes. A worker that sees a free seat forks, and the two split what is
// left of its search. Each reports on its own part, and the calling process adds the parts up.

#include <fmt/core.h>

#include <cstring>
#include <numeric>

#include "base/codec.hpp"
#include "check/crew.hpp"
#include "check/judge.hpp"
#include "check/pulse.hpp"
#include "check/report_codec.hpp"
#include "check/task.hpp"

namespace farside::checker {
namespace {

using Clock = Pulse::Clock;

/// What the workers and the calling process all see.
struct Board {
  std::atomic<bool> settled;  ///< The rest of the search is not needed.
  alignas(64) std::atomic<std::uint64_t> executions;
  alignas(64) std::array<std::atomic<double>, limits::kMaxCheckJobs> remaining;  ///< By seat.
};

/// What a worker has come to.
struct Result {
  bool restarts = false;
  Facts facts;
  CheckReport report;
  std::string unexplored = {};
};

struct EncodedResult {
  bool restarts = false;
  std::vector<std::array<Word, 3>> facts;
  std::string report;
  std::string unexplored;
  MSGPACK_DEFINE(restarts, facts, report, unexplored)
};

std::string encode(const Result& result) {
  EncodedResult message = {result.restarts, {}, encode_report(result.report), result.unexplored};
  for (const Fact& fact : result.facts) message.facts.push_back({fact.kind, fact.key, fact.value});
  return base::encode(message);
}

Result decode(std::string_view bytes) {
  const auto message = base::decode<EncodedResult>(bytes);
  Result result = {message.restarts, {}, decode_report(message.report), message.unexplored};
  for (const auto& [kind, key, value] : message.facts) {
    result.facts.insert({static_cast<Fact::Kind>(kind), key, value});
  }
  return result;
}

CheckProgress progress_on(const Shared<Board>& board) {
  return progress_of(board->executions,
                     std::accumulate(board->remaining.begin(), board->remaining.end(), 0.0));
}

}  // namespace

class Task::Worker final : public Watcher {
 public:
  Worker(Task& task, Crew& crew, const Shared<Board>& board)
      : task_(task), crew_(crew), board_(board) {}

  /// Returns its message, here and in each copy.
  std::string run() {
    task_.has_sampled_ = true;  // the caller does
    for (;;) {
      try {
        task_.search(report_, *this);
      } catch (const Restart& restart) {
        if (has_forked_) return encode({true, task_.facts_, {}});
        if (restart.voids_histories) task_.execution_.reset();
        report_ = {};
        board_->executions = 0;
        continue;
      } catch (const std::exception& error) {
        cut_short(report_, error.what());
      }
      board_->remaining[crew_.seat()] = 0;
      return encode(
          {false, task_.facts_, report_, task_.catalog_ ? task_.catalog_->unexplored : ""});
    }
  }

 private:
  /// A worker searches for this many times as long as its last fork took, before the next.
  static constexpr int kWorkPerFork = 4;

  void look(const explore::Search& search) override {
    if (board_->settled) throw base::LimitReached("another worker has ended the search");
    board_->remaining[crew_.seat()] = search.remaining();
  }

  void before_counting() override {
    if (const std::uint64_t before = board_->executions++;
        task_.options_.max_executions && before >= *task_.options_.max_executions) {
      throw base::LimitReached(
          fmt::format("the limit of {} executions was reached", *task_.options_.max_executions));
    }
  }

  void after_counting(explore::Search& search) override {
    if (!crew_.has_room()) return;
    const Clock::time_point start = Clock::now();
    if (start < next_fork_ || board_->settled || !search.can_split()) return;
    const Crew::Forked forked = crew_.fork();
    has_forked_ = true;
    if (forked == Crew::Forked::kOriginal) search.give_branch_away();
    if (forked == Crew::Forked::kCopy) {
      search.keep_only_branch();
      report_ = {};
    }
    const Clock::time_point end = Clock::now();
    next_fork_ = end + kWorkPerFork * std::min<Clock::duration>(end - start, kLookPeriod);
  }

  Task& task_;
  Crew& crew_;
  const Shared<Board>& board_;
  CheckReport report_;
  Clock::time_point next_fork_;
  bool has_forked_ = false;
};

void Task::search_with_workers(CheckReport& report) {
  // Once the verdict is settled, the others have this long to say what they have seen.
  constexpr std::chrono::seconds kGrace(1);

  on_look_ = nullptr;
  const Shared<Board> board;
  Crew crew(options_.jobs, [&](Crew& own) { return Worker(*this, own, board).run(); });
  std::optional<Facts> new_facts;
  std::string unexplored;
  Pulse progress(kProgressPeriod);

  for (auto end = Clock::time_point::max(); !crew.is_done() && Clock::now() < end;) {
    if (const std::optional<std::string> message = crew.receive(kLookPeriod)) {
      Result result = decode(*message);
      facts_.insert(result.facts.lower_bound({Fact::kJob}), result.facts.end());
      if (result.restarts && !new_facts) new_facts = std::move(result.facts);
      if (unexplored.empty()) unexplored = std::move(result.unexplored);
      merge(report, std::move(result.report));
    }
    try {
      look();
      if (!board->settled && options_.on_progress && progress.is_due())
        options_.on_progress(progress_on(board));
    } catch (const base::LimitReached& limit) {
      cut_short(report, limit.what());
    }
    if (report.outcomes.size() > Judge::kMaxOutcomes) {
      cut_short(report,
                fmt::format("there are over {} outcomes; observe less", Judge::kMaxOutcomes));
    }
    if (!board->settled && (report.verdict != Verdict::kVerified || new_facts)) {
      board->settled = true;
      end = Clock::now() + kGrace;
    }
  }

  if (new_facts && !report.violation) {
    facts_ = std::move(*new_facts);
    budget_.check();
    throw Restart{true};
  }
  if (const std::optional<std::string> loss = crew.loss()) cut_short(report, *loss);
  if (!unexplored.empty()) cut_short(report, unexplored);
}

}  // namespace farside::checker
