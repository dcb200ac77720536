// Starts and finishes a guest node's job, and runs its threads.

#include "check/guest/backend.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/misuse.hpp"
#include "farside/error.hpp"

namespace farside::checker::guest {
namespace {

Word jobs_made = 0;
Backend* open_job = nullptr;
bool had_faulty_ranks = false;
std::atomic<Word> is_job_lost = 0;

core::Backend::Identity identity_with(int max_threads) {
  const Word packed = call(Service::kIdentity);
  return {static_cast<Rank>(packed % 256), static_cast<Rank>(packed / 256 % 256), max_threads,
          "check"};
}

}  // namespace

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

/// Gives the calling thread a lane, under an index that has been taken for it.
class Backend::Attachment final : public core::Attached {
 public:
  Attachment(Backend& backend, int index, bool frees_index)
      : backend_(backend),
        lane_(Lane::make(backend.node_, backend.failures_, index,
                         backend.abstraction_.spells_out_fences)),
        frees_index_(frees_index) {
    lane_.earlier = std::exchange(backend.slots_[index].lane, &lane_);
    core::current_lane = &lane_;
    lane_.queue_pairs.open(false);
  }

  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;

  ~Attachment() override {
    // The other threads learn of a peer's failure themselves.
    if (lane_.kept_error && !backend_.failures_.is_cause_of(lane_.kept_error))
      backend_.fail(lane_.kept_error);
    lane_.drain();
    core::current_lane = nullptr;
    if (frees_index_) backend_.free_index(lane_.index);
  }

 private:
  Backend& backend_;
  Lane& lane_;
  bool frees_index_;
};

class Backend::Thread final : public core::Running {
 public:
  /// A daemon's index is free once it ends, and another thread's once it is joined.
  Thread(Backend& backend, std::function<void()> body, bool is_daemon)
      : backend_(backend),
        index_(backend.take_index()),
        body_(std::move(body)),
        is_daemon_(is_daemon) {
    backend.failures_.note_second_thread();
    number_ = Lane::current().request(Label::kSpawn, Service::kSpawn, &Thread::run, this,
                                      reuse_thread_id());
    Lane::current().queue_pairs.after_write();
  }

  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  ~Thread() override {
    if (is_joined_) return;
    if (is_peer_error_unwinding()) is_cancelled_ = 1;
    await_end();
  }

  void join() override {
    await_end();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  void await_end() {
    is_joined_ = true;
    guest::join(number_);
    if (!is_daemon_) backend_.free_index(index_);
  }

  static void* run(void* argument) {
    Thread& thread = *static_cast<Thread*>(argument);
    detail::this_thread.unfenced = false;
    const Attachment attachment(thread.backend_, thread.index_, thread.is_daemon_);
    if (thread.backend_.failures_.faulty() != 0)
      Lane::current().is_cancelled = &thread.is_cancelled_;
    try {
      std::exchange(thread.body_, nullptr)();
    } catch (const core::Cancelled&) {
      // The exception that is unwinding is the real cause.
    } catch (...) {
      thread.error_ = std::current_exception();
      thread.backend_.fail(thread.error_);
    }
    return nullptr;
  }

  Backend& backend_;
  int index_;
  std::function<void()> body_;
  bool is_daemon_;
  std::exception_ptr error_;
  std::atomic<Word> is_cancelled_ = 0;
  // These share no word with the members above, which the new thread reads while these are written.
  alignas(Word) bool is_joined_ = false;
  Word number_ = 0;
};

Backend::Backend(int max_threads, const Abstraction& abstraction)
    : identity_(identity_with(max_threads)),
      node_(*this),
      abstraction_(abstraction),
      job_(jobs_made++),
      failures_(identity_.rank, identity_.size) {
  if (had_faulty_ranks) call(Service::kExit, 0);  // no job starts without all its nodes
  if (std::exchange(open_job, this) != nullptr)
    cannot_model("a process that is in two jobs at once");
  if (max_threads < 1 || max_threads > limits::kMaxThreads) {
    throw UsageError(fmt::format("max_threads {} is out of range; use one from 1 to {}",
                                 max_threads, limits::kMaxThreads));
  }
  slots_ = static_cast<Slot*>(std::calloc(max_threads, sizeof(Slot)));
  main_attachment_ = std::make_unique<Attachment>(*this, take_index(), true);
  const std::string kind = "a job with max_threads " + std::to_string(max_threads);
  BuildRequest request = {.kind = Text::of(kind), .participants = ~Word{0} >> (64 - node_.size())};
  build(Lane::current(), request);
  failures_.start(job_);
  had_faulty_ranks = failures_.faulty() != 0;
  Lane::current().queue_pairs.open(true);
}

Backend::~Backend() { std::free(slots_); }

Abstraction Backend::requested_abstraction() {
  return {.is_on = call(Service::kIdentity) >> 16 != 0};
}

bool Backend::has_open_job() { return open_job != nullptr; }
bool Backend::has_lost_job() { return is_job_lost != 0; }

void Backend::on_terminate(const std::exception_ptr& error) {
  if (!core::rank_blamed_by(error)) return;
  if (open_job == nullptr) {
    if (has_lost_job()) call(Service::kEnd);
  } else if (open_job->failures_.is_cause_of(error)) {
    open_job->fail(error);
    if (core::current_lane != nullptr) Lane::current().queue_pairs.close_all();
    call(Service::kEnd);
  }
}

int Backend::run(const std::function<void(Node&)>& body) {
  try {
    body(node_);
  } catch (...) {
    fail(std::current_exception());
  }
  leave();
  if (failures_.heard(failures_.depended_on({})) == 0) return 0;
  return is_job_lost = 1, 1;
}

void Backend::finish() {
  leave();
  try {
    check_health({});
  } catch (const PeerError&) {
    is_job_lost = 1;
    throw;
  }
}

void Backend::fail_job(const std::exception_ptr& error) noexcept {
  fail(error);
  if (core::current_lane != nullptr && Lane::current().index == 0) leave();
}

/// A faulty node fails here at the latest.
void Backend::leave() {
  if (!main_attachment_) return;
  if (failures_.will_crash() && failures_.heard(0) == 0) Lane::current().queue_pairs.crash();
  main_attachment_.reset();
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<DaemonReference>> references = std::move(references_);
  lock.unlock();
  for (const std::shared_ptr<DaemonReference>& reference : references) reference->release();
  for (;;) {
    std::vector<std::unique_ptr<core::Running>> daemons;  // joined once the lock is released
    const std::scoped_lock again(mutex_);
    daemons.swap(daemons_);
    if (daemons.empty()) break;
  }
  if (failures_.is_faulty() && failures_.heard(0) == 0) failures_.hear(0);
  open_job = nullptr;
}

/// The lowest free index, as in a real run.
int Backend::take_index() {
  const Labelled labelled(Label::kThreadId);
  for (int index = 0; index < node_.max_threads(); ++index) {
    if (Word seen = 0; slots_[index].is_taken.compare_exchange_strong(seen, 1)) {
      if (slots_[index].is_used == 0) slots_[index].is_used = 1;
      return index;
    }
  }
  throw ResourceError(
      fmt::format("rank {} has {} threads already; end some, or raise JobOptions::max_threads",
                  node_.rank(), node_.max_threads()));
}

void Backend::free_index(int index) {
  const Labelled labelled(Label::kThreadId);
  slots_[index].is_taken.store(0, std::memory_order_release);
}

std::unique_ptr<core::Attached> Backend::attach() {
  if (open_job != this)
    throw UsageError("this node's job has ended; attach threads only while it runs");
  failures_.note_second_thread();
  return std::make_unique<Attachment>(*this, take_index(), true);
}

std::unique_ptr<core::Running> Backend::spawn(std::function<void()> body) {
  return std::make_unique<Thread>(*this, std::move(body), false);
}

void Backend::spawn_detached(std::function<void()> body) {
  auto thread = std::make_unique<Thread>(*this, std::move(body), true);
  const std::scoped_lock lock(mutex_);
  daemons_.push_back(std::move(thread));
}

void Backend::catch_up(core::Lane& lane) {
  if (!lane.kept_error) return;
  const std::optional<Rank> blamed = core::rank_blamed_by(lane.kept_error);
  if (blamed && std::ranges::count(ranks_of(~failures_.depended_on({})), *blamed) != 0)
    lane.kept_error = nullptr;
}

Ranks Backend::failed_ranks() {
  while (failures_.may_hear(failures_.peers())) {
  }
  return ranks_of(failures_.heard(failures_.peers()) & failures_.peers());
}

void Backend::fail(const std::exception_ptr& error) noexcept {
  if (kind_of(error) != Violation::Kind::kExpectation && failures_.is_cause_of(error)) {
    is_job_lost = 1;
    return failures_.fail();
  }
  if (core::current_lane != nullptr) self->position.where = core::current_lane->where;
  guest::fail(kind_of(error), core::message_of(error));
}

void Backend::evict(Rank rank, Where /*where*/) {
  failures_.evict(rank);
  if (core::current_lane != nullptr) Lane::current().queue_pairs.after_write();
}

bool Backend::observe(std::string_view name, Word value) {
  return call(Service::kObserve, name.data(), name.size(), value, job_) != 0;
}

Counters Backend::counters(Rank peer) const {
  Counters total;
  for (int index = 0; index < node_.max_threads() && slots_[index].is_used != 0; ++index) {
    for (const Lane* lane = slots_[index].lane; lane != nullptr; lane = lane->earlier) {
      total = total + static_cast<const core::Lane*>(lane)->counters(peer);
    }
  }
  call(Service::kCounters, &total);
  return total;
}

}  // namespace farside::checker::guest
