#include "check/native/strand.hpp"

#include <fmt/core.h>

#include <cstring>

#include "check/native/series.hpp"
#include "check/native/traps.hpp"

namespace farside::checker {

using model::Instruction;
using model::Op;

namespace {

/// Not a std::exception, so that the program's handlers let it pass.
struct Abandoned {};

/// A task that makes this many calls without ending is dropped.
constexpr std::uint32_t kMostCallsOnceAbandoned = 10'000;

}  // namespace

Stop awaits_ordinary_memory(std::string_view place) {
  return {
      std::nullopt,
      fmt::format("{}: the checker cannot model an await on ordinary memory, and this one gave "
                  "two answers for the same network memory; keep what threads share in a region",
                  place)};
}

Strand::Strand(Stage& stage, model::ThreadId id, core::Lane& lane, std::function<void()> task)
    : stage_(stage), id_(id), lane_(lane), fiber_(std::move(task), lane) {}

void Strand::reset() {
  clear_queue();
  issued_ = calls_since_abandoned_ = 0;
  seen_ = 0;
  last_site_ = model::kNone;
  attempts_ = 0;
  attempt_is_new_ = abandoned_ = false;
  visit_ = specified_ = std::nullopt;
}

void Strand::clear_queue() {
  queue_.clear();
  accesses_.clear();
  awaited_.clear();
  taken_ = 0;
}

const Instruction& Strand::step(std::span<const Word> yielded) {
  if (taken_ == queue_.size()) {
    clear_queue();
    yielded_ = yielded;
    fiber_.resume();
    if (fiber_.dropped_by() != 0) after_drop(fiber_.dropped_by());
  }
  Queued& next = queue_[taken_++];
  const model::Access* accesses = accesses_.data();
  next.instruction.reads = {accesses + next.reads, accesses + next.writes};
  next.instruction.writes = {accesses + next.writes, accesses + next.results};
  next.instruction.results = {accesses + next.results, accesses + next.end};
  next.instruction.awaited = {awaited_.data() + next.awaited, awaited_.data() + next.awaited_end};
  return next.instruction;
}

std::string Strand::whereabouts() const {
  if (last_site_ == model::kNone) return "before its first access";
  return "after " + stage_.sites.line(last_site_);
}

void Strand::after_drop(int signal) {
  const std::string place = whereabouts();
  if (signal == Traps::watchdog_signal()) {
    stop_ = {
        std::nullopt,
        fmt::format("a thread ran for too long without calling Farside, {}; the checker cannot "
                    "follow a wait on ordinary memory, a lock of the system's or a sleep",
                    place)};
  } else {
    stop_ = {Violation::Kind::kCrash,
             fmt::format("the program crashed with SIG{} ({}) {}", sigabbrev_np(signal),
                         sigdescr_np(signal), place)};
  }
  enqueue(Op::kFail, "crash");
}

Instruction& Strand::issue(Op op, std::string_view function) {
  if (abandoned_) {
    clear_queue();
    if (++calls_since_abandoned_ > kMostCallsOnceAbandoned) fiber_.drop(SIGKILL);
  } else if (issued_ >= stage_.max_steps) {
    halt({std::nullopt,
          fmt::format("a thread has taken {} steps and is still going at {}; wait with `await`, "
                      "shorten the loop, or raise the limit on steps",
                      issued_, stage_.sites.line(stage_.sites.current(lane_.where)))});
  }
  if (Witness* witness = stage_.abstraction.witness; witness != nullptr && !abandoned_) {
    if (op <= Op::kUpdate || (is_nic(op) && op != Op::kRemoteFence)) witness->accesses_memory();
  }
  return enqueue(op, function);
}

Instruction& Strand::enqueue(Op op, std::string_view function) {
  last_site_ = stage_.sites.current(lane_.where);
  if (stage_.journal != nullptr && !abandoned_) record(function);
  ++issued_;
  const model::Attempt attempt = attempts_ == 0                          ? model::Attempt::kOutside
                                 : std::exchange(attempt_is_new_, false) ? model::Attempt::kFirst
                                                                         : model::Attempt::kInside;
  const auto accesses = static_cast<std::uint32_t>(accesses_.size());
  const auto awaited = static_cast<std::uint32_t>(awaited_.size());
  queue_.push_back({{.op = op, .attempt = attempt, .tag = last_site_},
                    accesses,
                    accesses,
                    accesses,
                    accesses,
                    awaited,
                    awaited});
  return queue_.back().instruction;
}

void Strand::add_awaited(std::uint32_t ordinal) {
  awaited_.push_back(ordinal);
  ++queue_.back().awaited_end;
}

std::span<const Word> Strand::sync() {
  if (!abandoned_) fiber_.pause();
  if (!abandoned_) {
    if (attempts_ == 0) return yielded_;
    for (const Word value : yielded_) seen_ = mix(seen_, value);
    return yielded_;
  }
  leave_if_possible();
  return {};
}

void Strand::halt(Stop stop) {
  halt_without_throwing(std::move(stop));
  leave_if_possible();
}

void Strand::halt_without_throwing(Stop stop) noexcept {
  if (abandoned_) return;
  stop_ = std::move(stop);
  enqueue(Op::kFail, "fail");
  if (stage_.break_at_stop) std::raise(SIGTRAP);
  while (!abandoned_) fiber_.pause();
}

void Strand::begin_attempt() {
  ++attempts_;
  attempt_is_new_ = true;
}

void Strand::fail_attempt(Position start) {
  if (issued_ ==
      start.issued) {  // it looked at no network memory, but the search needs something to see
    issue(Op::kLoad, "await");
    add(&Instruction::reads, [](std::vector<model::Access>& reads) { reads.emplace_back(); });
  }
  const std::uint32_t length = issued_ - start.issued;
  issue(Op::kBlock, "await").argument = length;
  end_attempt();
  sync();
  issued_ = start.issued;
  seen_ = start.seen;
}

void Strand::abandon() {
  abandoned_ = true;
  if (fiber_.busy()) fiber_.resume();
}

void Strand::leave_if_possible() {
  if (may_throw()) throw Abandoned();
}

bool Strand::may_throw() {
  if (std::uncaught_exceptions() > 0 || detail::this_thread.shields > 0) return false;
  end_rehearsed_throw();  // a handler has swallowed it
  const std::uint64_t place =
      mix(mix(id_, stage_.sites.hash(last_site_)), fiber_.depth_of(__builtin_frame_address(0)));
  auto& places = Series::current()->may_throw;
  auto known = places.find(place);
  if (known == places.end()) known = places.emplace(place, rehearse_throw()).first;
  return known->second;
}

std::size_t Strand::note(const Call& call) {
  std::vector<Journal::Visit>& visits = stage_.journal->visits;
  visits.push_back({call.object().name(),
                    call.object().kind(),
                    std::string(call.method()),
                    {call.arguments().begin(), call.arguments().end()},
                    std::nullopt,
                    call.where()});
  return visits.size() - 1;
}

void Strand::follow_outermost_call() {
  const Call* call = outermost(Call::current());
  if (call != nullptr && call->follow()) visit_ = note(*call);
}

void Strand::record(std::string_view function) {
  Journal& journal = *stage_.journal;
  follow_outermost_call();
  if (journal.entries.size() <= id_) journal.entries.resize(id_ + 1);
  journal.entries[id_].resize(issued_);
  journal.entries[id_].push_back({function, lane_.where, visit_, attempts_ > 0, specified_});
}

void Strand::end_call(const Call& call) {
  if (stage_.journal != nullptr && visit_ && call.result()) {
    stage_.journal->visits[*visit_].result = call.result();
  }
  visit_.reset();
}

void Strand::begin_specified() {
  if (stage_.journal == nullptr || abandoned_) return;
  follow_outermost_call();
  const Call& call = *Call::current();
  specified_ = call.outer() == nullptr ? visit_ : note(call);
}

void Strand::end_specified(std::optional<Word> result) {
  if (specified_) stage_.journal->visits[*specified_].result = result;
  specified_.reset();
}

}  // namespace farside::checker
