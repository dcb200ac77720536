// The calls of `Node` that check their arguments and leave the rest to the backend.

#include "farside/node.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/backend.hpp"
#include "core/lane.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"
#include "farside/expect.hpp"
#include "farside/object.hpp"

namespace farside {

Node::Node(core::Backend& backend)
    : backend_(backend),
      rank_(backend.identity().rank),
      size_(backend.identity().size),
      max_threads_(backend.identity().max_threads) {}

std::string_view Node::fabric() const { return backend_.identity().fabric; }

int Node::look_up_thread_index() const { return core::enter(*this, Where::current()).index; }

bool Node::await_erased(const detail::Trigger& trigger, detail::Predicate done, Deadline deadline,
                        Peers depends_on, Where where) {
  const auto [in_call, lane] = core::Entry(*this, where);
  for (const Rank rank : depends_on) core::check_rank(*this, rank, where);
  auto checked = [&] { return attempt(done, where); };
  return backend_.await(lane, {detail::Predicate(checked), deadline, depends_on, where, trigger});
}

void Node::keep_current_exception() noexcept {
  if (core::Lane* lane = core::find_lane(*this)) {
    core::keep_error(*lane, std::current_exception());
  } else {
    backend_.fail(std::current_exception());
  }
}

std::string Node::describe_waits() const {
  backend_.check_not_forked();
  return backend_.describe_waits();
}

Counters Node::counters(Rank peer) const {
  backend_.check_not_forked();
  core::check_rank(*this, peer, Where::current());
  return backend_.counters(peer);
}

Counters Node::counters() const {
  backend_.check_not_forked();
  Counters total;
  for (Rank peer = 0; peer < size_; ++peer) total = total + backend_.counters(peer);
  return total;
}

void expect(bool holds, std::string_view what, Where where) {
  if (holds) return;
  const std::exception_ptr error = std::make_exception_ptr(
      ExpectationError(fmt::format("{}:{}: expectation failed{}{}", where.file_name(), where.line(),
                                   what.empty() ? "" : ": ", what)));
  if (core::Lane* lane = core::current_lane) lane->node->backend().fail(error);
  std::rethrow_exception(error);
}

void observe(std::string_view name, Word value, Where where) {
  if (core::current_lane == nullptr) {
    core::misuse(where, "this thread is attached to no node; observe from a node's thread");
  }
  if (!core::current_lane->node->backend().observe(name, value)) {
    core::misuse(where,
                 fmt::format("\"{}\" is observed twice; give each value its own name", name));
  }
}

Ranks Node::failed_ranks() const {
  backend_.check_not_forked();
  return backend_.failed_ranks();
}

Ranks Node::shut_out_ranks(Rank host, Where where) const {
  backend_.check_not_forked();
  core::check_rank(*this, host, where);
  return backend_.shut_out_ranks(host);
}

void Node::check_alive_slowly(Peers ranks, Where where) const {
  for (const Rank rank : ranks) core::check_rank(*this, rank, where);
  backend_.check_health(ranks);
}

void Node::check_alive_slowly(Rank rank, Where where) const {
  check_alive_slowly(Peers{rank}, where);
}

void Node::acknowledge(Rank rank, Where where) {
  core::check_rank(*this, rank, where);
  backend_.check_health({rank_});
  if (!std::ranges::binary_search(failed_ranks(), rank)) {
    core::misuse(where, fmt::format("rank {} has not failed; acknowledge one of failed_ranks(), or "
                                    "evict it",
                                    rank));
  }
  backend_.acknowledge(rank);
}

Ranks Node::acknowledge_failures() {
  Ranks failed = failed_ranks();
  backend_.check_health({rank_});
  for (const Rank rank : failed) backend_.acknowledge(rank);
  return failed;
}

void Node::evict(Rank rank, Where where) {
  core::check_rank(*this, rank, where);
  if (rank == rank_) core::misuse(where, "a node cannot evict itself; throw, or call Job::fail");
  backend_.evict(rank, where);
}

namespace {

void prepare_to_spawn(Node& node, bool has_body, Where where) {
  if (!has_body) core::misuse(where, "this thread has no body; pass a function");
  node.global_fence(where);  // the new thread's queue pairs must not overtake this one's
  detail::this_thread.changed = true;
}

std::function<void()> prepare_daemon(Node& node, const Object& object,
                                     std::function<void(Daemon&)> body, Where where) {
  if (&object.node() != &node) {
    core::misuse(where, "this object is another node's; spawn its daemon there");
  }
  prepare_to_spawn(node, static_cast<bool>(body), where);
  return node.backend().as_daemon(object.ownership(), std::move(body));
}

constexpr std::array kFields = {
    &Counters::puts,      &Counters::gets,        &Counters::atomics,
    &Counters::bytes_put, &Counters::bytes_got,   &Counters::requests,
    &Counters::doorbells, &Counters::completions, &Counters::connections};
static_assert(kFields.size() * sizeof(std::uint64_t) == sizeof(Counters));

}  // namespace

Thread Node::spawn(std::function<void()> body, Where where) {
  prepare_to_spawn(*this, static_cast<bool>(body), where);
  return Thread(backend_.spawn(std::move(body)));
}

void Node::spawn_daemon(const Object& object, std::function<void(Daemon&)> body, Where where) {
  backend_.spawn_detached(prepare_daemon(*this, object, std::move(body), where));
}

Thread Node::spawn_joinable_daemon(const Object& object, std::function<void(Daemon&)> body,
                                   Where where) {
  return Thread(backend_.spawn(prepare_daemon(*this, object, std::move(body), where)));
}

void Node::spawn_device(const Object& object, std::function<void(Daemon&)> body, Where where) {
  backend_.require_devices();
  spawn_daemon(object, std::move(body), where);
}

Thread::Thread(std::unique_ptr<core::Running> running) : running_(std::move(running)) {}
Thread::Thread(Thread&& other) noexcept = default;
Thread& Thread::operator=(Thread&& other) noexcept = default;
Thread::~Thread() = default;

void Thread::join() {
  if (const std::unique_ptr<core::Running> running = std::move(running_)) running->join();
}

Attachment::Attachment(Node& node)
    : attached_(core::find_lane(node) == nullptr ? node.backend().attach() : nullptr) {}

Attachment::~Attachment() = default;

Counters operator+(Counters a, const Counters& b) {
  for (const auto field : kFields) a.*field += b.*field;
  return a;
}

Counters operator-(Counters a, const Counters& b) {
  for (const auto field : kFields) a.*field -= b.*field;
  return a;
}

}  // namespace farside
