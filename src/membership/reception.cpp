#include "membership/reception.hpp"

#include <cerrno>
#include <utility>

namespace farside::membership {
namespace {

/// How long a visitor may stay, and how long when others are waiting. A member that is sent away
/// calls again.
constexpr auto kLongestVisit = std::chrono::seconds(10);
constexpr auto kShortestVisit = std::chrono::milliseconds(100);

}  // namespace

Reception::Reception(const std::vector<Socket>& listeners, const Credentials& credentials,
                     Poller& poller, Admission admission)
    : listeners_(listeners),
      credentials_(credentials),
      poller_(poller),
      admission_(std::move(admission)),
      last_tag_(-std::ssize(listeners)) {
  set_full(false);
}

Reception::~Reception() {
  for (const auto& [tag, visitor] : visitors_) poller_.forget(visitor.link.fd());
  set_full(true);
}

std::optional<Acquaintance> Reception::hear(std::int64_t tag) {
  if (-tag <= std::ssize(listeners_)) admit(listeners_[static_cast<std::size_t>(-tag - 1)]);
  const auto visitor = visitors_.find(tag);
  if (visitor == visitors_.end()) return std::nullopt;
  Step step = take_step(visitor->second.link,
                        [&](std::string_view message) { return answer(visitor->second, message); });
  if (step.outcome == Step::Outcome::kGoOn) return std::nullopt;
  Link link = dismiss(visitor);
  if (step.outcome == Step::Outcome::kRefused && step.objection.kind == Objection::kMismatch &&
      !Address::near_end(link.fd()).is_ip()) {
    mismatch_ = step.objection.reason;
  }
  if (step.outcome != Step::Outcome::kAgreed) return std::nullopt;
  return Acquaintance{std::move(step.peer), std::move(link)};
}

Step Reception::answer(const Visitor& visitor, std::string_view message) const try {
  const std::optional<bool> is_allowed =
      credentials_.secret.empty() ? is_own_user(visitor.link.fd()) : true;
  if (is_allowed == false) return refuse({kAnotherUser, Objection::kUnwanted});
  return is_allowed ? visitor.handshake.hear(message, admission_) : Step();
} catch (const ResourceError&) {
  return {};  // out of descriptors; the caller tries again
} catch (const Error& error) {
  return refuse({error.what(), Objection::kUnwanted});
}

Clock::time_point Reception::tidy() {
  while (!visitors_.empty()) {
    const Clock::time_point arrival = visitors_.begin()->second.arrival;
    const Clock::time_point end = full_ ? arrival + kShortestVisit : arrival + kLongestVisit;
    if (Clock::now() < end) return end;
    dismiss(visitors_.begin());
  }
  if (Clock::now() < closed_until_) return closed_until_;
  set_full(false);
  return Clock::time_point::max();
}

void Reception::admit(const Socket& listener) {
  const std::size_t room = kMaxStrangers + static_cast<std::size_t>(credentials_.me.size);
  while (!full_) {
    Socket socket = accept_from(listener);
    if (!socket && errno != EMFILE && errno != ENFILE) return;
    const int error = errno;
    set_full(!socket || visitors_.size() + 1 >= room);
    if (!socket && visitors_.empty()) {
      closed_until_ = Clock::now() + kShortestVisit;
      base::throw_system_error("admit a node", error);
    }
    if (!socket) return;
    if (!may_be_member(socket.get())) return set_full(false);
    Visitor visitor{Link(std::move(socket)), Callee(credentials_, new_nonce()), Clock::now()};
    visitor.link.send(visitor.handshake.challenge());
    poller_.watch(visitor.link.fd(), --last_tag_);
    visitors_.emplace(last_tag_, std::move(visitor));
  }
}

void Reception::set_full(bool full) {
  if (std::exchange(full_, full) == full) return;
  for (std::int64_t tag = 0; const Socket& listener : listeners_) {
    full ? poller_.forget(listener.get()) : poller_.watch(listener.get(), --tag);
  }
}

Link Reception::dismiss(Visitors::iterator visitor) {
  Link link = std::move(visitor->second.link);
  visitors_.erase(visitor);
  poller_.forget(link.fd());
  set_full(false);
  return link;
}

}  // namespace farside::membership
