#include "membership/reception.hpp"

namespace farside::membership {
namespace {

constexpr std::int64_t kListenerTag = -1;

/// How long a visitor may stay, and how long when others are waiting. A member that is sent away
/// calls again.
constexpr auto kLongestVisit = std::chrono::seconds(10);
constexpr auto kShortestVisit = std::chrono::milliseconds(100);

}  // namespace

Reception::Reception(base::Descriptor listener, const Credentials& credentials, Poller& poller,
                     std::function<bool(Rank)> is_expected)
    : listener_(std::move(listener)),
      credentials_(credentials),
      poller_(poller),
      is_expected_(std::move(is_expected)),
      last_tag_(kListenerTag) {
  poller_.watch(listener_.get(), kListenerTag);
}

std::optional<Acquaintance> Reception::hear(std::int64_t tag) {
  if (tag == kListenerTag) admit();
  const auto visitor = visitors_.find(tag);
  if (visitor == visitors_.end()) return std::nullopt;
  Step step = take_step(visitor->second.link, [&](std::string_view message) {
    return visitor->second.handshake.hear(message, is_expected_);
  });
  if (step.outcome == Step::Outcome::kGoOn) return std::nullopt;
  Link link = dismiss(visitor);
  if (step.outcome == Step::Outcome::kRefused && !address().is_ip()) throw UsageError(step.reason);
  if (step.outcome != Step::Outcome::kAgreed) return std::nullopt;
  return Acquaintance{std::move(step.peer), std::move(link)};
}

Clock::time_point Reception::tidy() {
  while (!visitors_.empty()) {
    const Clock::time_point arrival = visitors_.begin()->second.arrival;
    const Clock::time_point end = full_ ? arrival + kShortestVisit : arrival + kLongestVisit;
    if (Clock::now() < end) return end;
    dismiss(visitors_.begin());
  }
  return Clock::time_point::max();
}

void Reception::admit() {
  const std::size_t room = kMaxStrangers + static_cast<std::size_t>(credentials_.me.size);
  while (!full_) {
    base::Descriptor socket(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket && errno != EMFILE && errno != ENFILE) return;
    if (!socket && visitors_.empty()) base::throw_system_error("admit a node");
    full_ = !socket || visitors_.size() + 1 >= room;
    if (full_) poller_.forget(listener_.get());
    if (!socket || !may_be_member(socket.get())) return;
    Visitor visitor{Link(std::move(socket)), Callee(credentials_, new_nonce()), Clock::now()};
    visitor.link.send(visitor.handshake.challenge());
    poller_.watch(visitor.link.fd(), --last_tag_);
    visitors_.emplace(last_tag_, std::move(visitor));
  }
}

Link Reception::dismiss(Visitors::iterator visitor) {
  Link link = std::move(visitor->second.link);
  visitors_.erase(visitor);
  poller_.forget(link.fd());
  if (std::exchange(full_, false)) poller_.watch(listener_.get(), kListenerTag);
  return link;
}

}  // namespace farside::membership
