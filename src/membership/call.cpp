#include "membership/call.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <system_error>

#include "membership/pulse.hpp"

namespace farside::membership {
namespace {

using std::chrono::milliseconds;

constexpr int kUnknownName = -1;

/// `first`, doubled for each round but the first, up to `most`.
milliseconds backed_off(milliseconds first, int rounds, milliseconds most) {
  return std::min(first * (1 << std::clamp(rounds - 1, 0, 16)), most);
}

int error_on(int socket) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

/// The kernel may give a call to a vacant port of this machine that very port as its own.
bool reached_itself(int socket) {
  const Address far = Address::far_end(socket);
  return far.is_ip() && far.place() == Address::near_end(socket).place();
}

}  // namespace

Call::Call(Rank callee, std::string places, const Credentials& credentials, Poller& poller,
           std::int64_t tag)
    : callee_(callee),
      places_(std::move(places)),
      credentials_(credentials),
      poller_(poller),
      tag_(tag) {}

Clock::time_point Call::pursue() {
  while (Clock::now() >= due_) {
    if (connection() >= 0) {
      error_ = 0;
      unattended_since_.reset();
      return due_ = Clock::time_point::max();  // its kernel has answered; the node may be busy
    }
    if (link_) {
      const int error = error_on(link_.fd());
      hang_up(error != 0 ? error : ETIMEDOUT);
      continue;
    }
    if (untried_.empty()) start_round();
    if (untried_.empty()) {
      hang_up(kUnknownName);
      continue;
    }
    const Address address = untried_.back();
    untried_.pop_back();
    is_private_ = is_private_ && address.is_private();
    link_ = Link(start_connecting(address, credentials_.secret));
    if (!link_ || !may_be_member(link_.fd()) || reached_itself(link_.fd())) {
      hang_up(link_ ? ECONNREFUSED : errno);
      continue;
    }
    handshake_.emplace(credentials_, callee_, new_nonce());
    keep_alive(link_.fd());
    poller_.watch(link_.fd(), tag_);
    due_ = Clock::now() + backed_off(milliseconds(250), rounds_, milliseconds(4000));
  }
  return due_;
}

std::optional<Acquaintance> Call::hear() {
  if (!link_ || !handshake_) return std::nullopt;
  if (const int error = error_on(link_.fd()); error != 0 && error != ECONNRESET) {
    hang_up(error);
    return std::nullopt;
  }
  unattended_since_.reset();
  Step step = take_step(link_, [&](std::string_view message) {
    if (!credentials_.secret.empty() || handshake_->is_challenged()) {
      return handshake_->hear(message);
    }
    const std::optional<bool> is_own = is_own_user(link_.fd());
    if (is_own == false) return refuse({kAnotherUser});
    return is_own ? handshake_->hear(message) : Step();
  });
  if (step.outcome != Step::Outcome::kGoOn) postponement_.reset();
  if (step.outcome == Step::Outcome::kRefused && step.objection.kind >= Objection::kBusy) {
    hang_up(EBUSY);
    postponement_ = std::move(step.objection);
    return std::nullopt;
  }
  if (step.outcome == Step::Outcome::kRefused) {
    throw UsageError(fmt::format("cannot join rank {}: {}", callee_, step.objection.reason));
  }
  if (step.outcome == Step::Outcome::kGarbled) hang_up(EPROTO);
  if (step.outcome != Step::Outcome::kAgreed) return std::nullopt;
  poller_.forget(link_.fd());
  return Acquaintance{std::move(step.peer), std::move(link_)};
}

Clock::duration Call::unattended_for() const {
  return unattended_since_ ? Clock::now() - *unattended_since_ : Clock::duration::zero();
}

int Call::connection() const {
  return link_ && Address::far_end(link_.fd()).family() != AF_UNSPEC ? link_.fd() : -1;
}

std::string Call::trouble() const {
  const std::string what = postponement_            ? postponement_->reason
                           : error_ == 0            ? "no answer"
                           : error_ == kUnknownName ? "the name is not known"
                           : error_ == EPROTO       ? "what answers is not a node of a starting job"
                                                    : std::generic_category().message(error_);
  return fmt::format("calling rank {} at {}: {}", callee_, places_, what);
}

void Call::start_round() {
  ++rounds_;
  std::istringstream places(places_);
  for (std::string place; places >> place;) {
    const std::vector<Address> found = Address::resolve(place);
    untried_.insert(untried_.begin(), found.rbegin(), found.rend());
  }
}

void Call::hang_up(int error) {
  if (link_) poller_.forget(link_.fd());
  link_ = {};
  error_ = error;
  if (error != ECONNREFUSED) unattended_since_.reset();
  if (error == ECONNREFUSED) postponement_.reset();
  if (error == ECONNREFUSED && untried_.empty() && !unattended_since_) {
    unattended_since_ = Clock::now();
  }
  const milliseconds longest_nap(places_.starts_with('@') ? 20 : 250);
  due_ = Clock::now();
  if (untried_.empty()) due_ += backed_off(milliseconds(1), rounds_, longest_nap);
}

}  // namespace farside::membership
