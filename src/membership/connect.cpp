#include "membership/connect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <sstream>
#include <system_error>
#include <utility>

#include "farside/error.hpp"
#include "membership/tcp_silence.hpp"

namespace farside::membership {
namespace {

using std::chrono::milliseconds;
using Outcome = HandshakeStep::Outcome;

constexpr int kUnknownName = -1;  ///< In the place of an errno value.

constexpr const char* kAnotherUser =
    "the other end belongs to another user, and a job with no secret admits only its own; run "
    "every node as one user, or give them all the same FARSIDE_SECRET";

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

/// A connection to an unused port of this machine may be given that port, and so reach itself.
bool reached_itself(int socket) {
  const Address far = Address::far_end(socket);
  return far.is_ip() && far.to_string() == Address::near_end(socket).to_string();
}

/// How long a handshake may take, and how long when other callers are waiting. A member that is
/// dropped calls again.
constexpr auto kHandshakeTimeout = std::chrono::seconds(10);
constexpr auto kHandshakeTimeoutWhenFull = std::chrono::milliseconds(100);

/// Reads what has arrived, passes a whole message to `receive` and sends its reply. A connection
/// that closes, or announces more than a handshake holds, counts as malformed.
template <class Receive>
HandshakeStep advance_handshake(Link& link, Receive receive) {
  const bool open = link.receive() < Link::Input::kClosed;
  std::optional<std::string_view> message;
  try {
    message = link.next(kMaxHandshakeBytes);
  } catch (const Error&) {
    return {};
  }
  if (!message) return {open ? Outcome::kContinue : Outcome::kMalformed};
  HandshakeStep step = receive(*message);
  if (!step.reply.empty()) link.send(step.reply);
  return step;
}

}  // namespace

Dialer::Dialer(Rank callee, std::string addresses, const Credentials& credentials, Poller& poller,
               std::int64_t tag)
    : callee_(callee),
      addresses_(std::move(addresses)),
      credentials_(credentials),
      poller_(poller),
      tag_(tag) {}

Clock::time_point Dialer::advance() {
  while (Clock::now() >= due_) {
    if (connection() >= 0) {
      error_ = 0;
      refused_since_.reset();
      return due_ = Clock::time_point::max();  // its kernel has answered; the node may be busy
    }
    if (link_) {
      const int error = error_on(link_.fd());
      disconnect(error != 0 ? error : ETIMEDOUT);
      continue;
    }
    if (untried_.empty()) start_round();
    if (untried_.empty()) {
      disconnect(kUnknownName);
      continue;
    }
    const Address address = untried_.back();
    untried_.pop_back();
    is_private_ = is_private_ && address.is_private();
    link_ = Link(start_connecting(address, credentials_.secret));
    if (!link_ || !may_be_member(link_.fd()) || reached_itself(link_.fd())) {
      disconnect(link_ ? ECONNREFUSED : errno);
      continue;
    }
    handshake_.emplace(credentials_, callee_, new_nonce());
    keep_alive(link_.fd());
    poller_.watch(link_.fd(), tag_);
    due_ = Clock::now() + backed_off(milliseconds(250), rounds_, milliseconds(4000));
  }
  return due_;
}

std::optional<PeerLink> Dialer::receive() {
  if (!link_ || !handshake_) return std::nullopt;
  if (const int error = error_on(link_.fd()); error != 0 && error != ECONNRESET) {
    disconnect(error);
    return std::nullopt;
  }
  refused_since_.reset();
  HandshakeStep step = advance_handshake(link_, [&](std::string_view message) {
    if (!credentials_.secret.empty() || handshake_->is_challenged()) {
      return handshake_->receive(message);
    }
    const std::optional<bool> is_own = is_own_user(link_.fd());
    if (is_own == false) return reject({kAnotherUser});
    return is_own ? handshake_->receive(message) : HandshakeStep();
  });
  if (step.outcome != Outcome::kContinue) busy_reason_.reset();
  if (step.outcome == Outcome::kRejected && step.rejection.kind >= Rejection::kBusy) {
    disconnect(EBUSY);
    busy_reason_ = std::move(step.rejection);
    return std::nullopt;
  }
  if (step.outcome == Outcome::kRejected) {
    throw UsageError(fmt::format("cannot join rank {}: {}", callee_, step.rejection.reason));
  }
  if (step.outcome == Outcome::kMalformed) disconnect(EPROTO);
  if (step.outcome != Outcome::kAgreed) return std::nullopt;
  poller_.forget(link_.fd());
  return PeerLink{std::move(step.peer), std::move(link_)};
}

Clock::duration Dialer::refused_for() const {
  return refused_since_ ? Clock::now() - *refused_since_ : Clock::duration::zero();
}

int Dialer::connection() const {
  return link_ && Address::far_end(link_.fd()).family() != AF_UNSPEC ? link_.fd() : -1;
}

std::string Dialer::last_error() const {
  const std::string what = busy_reason_             ? busy_reason_->reason
                           : error_ == 0            ? "no answer"
                           : error_ == kUnknownName ? "the name is not known"
                           : error_ == EPROTO       ? "what answers is not a node of a starting job"
                                                    : std::generic_category().message(error_);
  return fmt::format("calling rank {} at {}: {}", callee_, addresses_, what);
}

void Dialer::start_round() {
  ++rounds_;
  std::istringstream addresses(addresses_);
  for (std::string text; addresses >> text;) {
    const std::vector<Address> found = Address::resolve(text);
    untried_.insert(untried_.begin(), found.rbegin(), found.rend());
  }
}

void Dialer::disconnect(int error) {
  if (link_) poller_.forget(link_.fd());
  link_ = {};
  error_ = error;
  if (error != ECONNREFUSED) refused_since_.reset();
  if (error == ECONNREFUSED) busy_reason_.reset();
  if (error == ECONNREFUSED && untried_.empty() && !refused_since_) {
    refused_since_ = Clock::now();
  }
  const milliseconds longest_delay(addresses_.starts_with('@') ? 20 : 250);
  due_ = Clock::now();
  if (untried_.empty()) due_ += backed_off(milliseconds(1), rounds_, longest_delay);
}

Acceptor::Acceptor(const std::vector<Socket>& listeners, const Credentials& credentials,
                   Poller& poller, AdmissionCheck admission)
    : listeners_(listeners),
      credentials_(credentials),
      poller_(poller),
      admission_(std::move(admission)),
      last_tag_(-std::ssize(listeners)) {
  set_full(false);
}

Acceptor::~Acceptor() {
  for (const auto& [tag, caller] : callers_) poller_.forget(caller.link.fd());
  set_full(true);
}

std::optional<PeerLink> Acceptor::receive(std::int64_t tag) {
  if (-tag <= std::ssize(listeners_)) accept_all(listeners_[static_cast<std::size_t>(-tag - 1)]);
  const auto caller = callers_.find(tag);
  if (caller == callers_.end()) return std::nullopt;
  HandshakeStep step = advance_handshake(caller->second.link, [&](std::string_view message) {
    return answer(caller->second, message);
  });
  if (step.outcome == Outcome::kContinue) return std::nullopt;
  Link link = remove(caller);
  if (step.outcome == Outcome::kRejected && step.rejection.kind == Rejection::kMismatch &&
      !Address::near_end(link.fd()).is_ip()) {
    mismatch_ = step.rejection.reason;
  }
  if (step.outcome != Outcome::kAgreed) return std::nullopt;
  return PeerLink{std::move(step.peer), std::move(link)};
}

HandshakeStep Acceptor::answer(const PendingCaller& caller, std::string_view message) const try {
  const std::optional<bool> is_allowed =
      credentials_.secret.empty() ? is_own_user(caller.link.fd()) : true;
  if (is_allowed == false) return reject({kAnotherUser, Rejection::kUnwanted});
  return is_allowed ? caller.handshake.receive(message, admission_) : HandshakeStep();
} catch (const ResourceError&) {
  return {};  // out of descriptors; the caller tries again
} catch (const Error& error) {
  return reject({error.what(), Rejection::kUnwanted});
}

Clock::time_point Acceptor::drop_overdue() {
  while (!callers_.empty()) {
    const Clock::time_point arrival = callers_.begin()->second.arrival;
    const Clock::time_point end =
        full_ ? arrival + kHandshakeTimeoutWhenFull : arrival + kHandshakeTimeout;
    if (Clock::now() < end) return end;
    remove(callers_.begin());
  }
  if (Clock::now() < closed_until_) return closed_until_;
  set_full(false);
  return Clock::time_point::max();
}

void Acceptor::accept_all(const Socket& listener) {
  const std::size_t room = kMaxUnknownCallers + static_cast<std::size_t>(credentials_.me.size);
  while (!full_) {
    Socket socket = accept_from(listener);
    if (!socket && errno != EMFILE && errno != ENFILE) return;
    const int error = errno;
    set_full(!socket || callers_.size() + 1 >= room);
    if (!socket && callers_.empty()) {
      closed_until_ = Clock::now() + kHandshakeTimeoutWhenFull;
      base::throw_system_error("admit a node", error);
    }
    if (!socket) return;
    if (!may_be_member(socket.get())) return set_full(false);
    PendingCaller caller{Link(std::move(socket)), CalleeHandshake(credentials_, new_nonce()),
                         Clock::now()};
    caller.link.send(caller.handshake.challenge());
    poller_.watch(caller.link.fd(), --last_tag_);
    callers_.emplace(last_tag_, std::move(caller));
  }
}

void Acceptor::set_full(bool full) {
  if (std::exchange(full_, full) == full) return;
  for (std::int64_t tag = 0; const Socket& listener : listeners_) {
    full ? poller_.forget(listener.get()) : poller_.watch(listener.get(), --tag);
  }
}

Link Acceptor::remove(PendingCallers::iterator caller) {
  Link link = std::move(caller->second.link);
  callers_.erase(caller);
  poller_.forget(link.fd());
  set_full(false);
  return link;
}

}  // namespace farside::membership
