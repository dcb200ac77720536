#include "farside/node.hpp"

#include <fmt/core.h>

#include "core/host.hpp"
#include "core/lane.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"
#include "farside/expect.hpp"

namespace farside {

Node::Node(core::Host& host)
    : host_(host),
      rank_(host.identity().rank),
      size_(host.identity().size),
      max_threads_(host.identity().max_threads) {}

std::string_view Node::fabric() const { return host_.identity().fabric; }

int Node::look_up_thread_index() const { return core::enter(*this, Where::current()).index; }

bool Node::await_erased(const detail::Trigger& trigger, detail::Predicate done, Deadline deadline,
                        Peers depends_on, Where where) {
  const core::InCall in_call;
  core::Lane& lane = core::enter(*this, where);
  for (const Rank rank : depends_on) core::check_rank(*this, rank, where);
  auto checked = [&] { return attempt(done, where); };
  return host_.await(lane, {detail::Predicate(checked), deadline, depends_on, where, trigger});
}

void Node::keep_current_exception() noexcept {
  if (core::Lane* lane = core::find_lane(*this)) {
    core::keep_error(*lane, std::current_exception());
  } else {
    host_.fail(std::current_exception());
  }
}

std::string Node::describe_waits() const {
  host_.check_origin();
  return host_.describe_waits();
}

Counters Node::counters(Rank peer) const {
  host_.check_origin();
  core::check_rank(*this, peer, Where::current());
  return host_.counters(peer);
}

Counters Node::counters() const {
  host_.check_origin();
  Counters total;
  for (Rank peer = 0; peer < size_; ++peer) total = total + host_.counters(peer);
  return total;
}

void expect(bool holds, std::string_view what, Where where) {
  if (holds) return;
  const std::exception_ptr error = std::make_exception_ptr(
      ExpectationError(fmt::format("{}:{}: expectation failed{}{}", where.file_name(), where.line(),
                                   what.empty() ? "" : ": ", what)));
  if (core::Lane* lane = core::current_lane) lane->node->host().fail(error);
  std::rethrow_exception(error);
}

void observe(std::string_view name, Word value, Where where) {
  if (core::current_lane == nullptr) {
    core::misuse(where, "this thread is attached to no node; observe from a node's thread");
  }
  if (!core::current_lane->node->host().observe(name, value)) {
    core::misuse(where,
                 fmt::format("\"{}\" is observed twice; give each value its own name", name));
  }
}

}  // namespace farside
