#include "cli/check/tally.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include "check/native/report_codec.hpp"
#include "cli/command.hpp"
#include "cli/launch/signals.hpp"

namespace farside::cli {

using Kind = runtime::Notice::Kind;

void Tally::note(const runtime::Notice& notice) {
  if (stopped_ || has_violation()) return;
  switch (notice.kind) {
    case Kind::kRefused:
      throw UsageError(notice.body);
    case Kind::kUnmodelled:
      return stop(notice.body);
    case Kind::kStarted:
      if (progress_ && !order_.is_debugging()) {
        return stop("a process of the program ended inside farside::run");
      }
      ++started_;
      progress_.emplace();
      return;
    case Kind::kProgress:
      progress_ = runtime::decode_progress(notice.body);
      return;
    case Kind::kReport:
      return add(checker::decode_report(notice.body));
    case Kind::kSkipped:
      ++skipped_;
      return;
  }
}

void Tally::add(CheckReport part) {
  if (part.violation) {
    const std::uint64_t run = order_.is_replay() ? order_.request.replayed_run : started_ - 1;
    part.violation->replay = make_token(part.violation->replay, run);
  }
  progress_.reset();
  checker::merge(report_, std::move(part));
}

void Tally::stop(std::string reason) {
  if (std::exchange(stopped_, true) || has_violation()) return;
  report_.verdict = Verdict::kIncomplete;
  report_.cut_short = std::move(reason);
  if (progress_) report_.executions += progress_->executions;
}

void Tally::ended(int wait_status) {
  if (stopped_ || has_violation()) return;
  const std::string end = describe_end(wait_status);
  if (order_.is_debugging()) {
    if (progress_ || started_ == 0) stop("the debugger ended before the replay did");
  } else if (progress_) {
    stop("the program ended inside farside::run, which the checker cannot model: it " + end);
  } else if (started_ == 0 && skipped_ > 0) {
    throw UsageError(fmt::format(
        "this replay is for call {} of farside::run, and the program made {}; use the program and "
        "the arguments that it came from",
        order_.request.replayed_run + 1, skipped_));
  } else if (started_ == 0) {
    throw UsageError(fmt::format(
        "'{}' never called farside::run of a library that has the checker, so there is nothing to "
        "check: it {}",
        order_.command.front(), end));
  } else if (wait_status != 0 && report_.verdict == Verdict::kVerified) {
    stop("the program failed outside farside::run, where nothing is checked: it " + end);
  }
}

std::string Tally::describe_end(int wait_status) const {
  std::string end = WIFSIGNALED(wait_status)
                        ? "was killed by " + signal_name(WTERMSIG(wait_status))
                        : fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  if (wait_status == 0 || words_.last_line().empty()) return end;
  return fmt::format("{} after printing \"{}\"", end, words_.last_line());
}

CheckReport Tally::report() const {
  CheckReport report = report_;
  std::optional<Violation>& violation = report.violation;
  if (violation && violation->kind == Violation::Kind::kCrash &&
      violation->message.find("SIGABRT") != std::string::npos && !words_.abort_message().empty()) {
    violation->message += ": " + words_.abort_message();
  }
  return report;
}

}  // namespace farside::cli
