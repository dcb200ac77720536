// The engine's traffic, and what it does about silence.

#include "fabric/ofi/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "farside/detail/direct.hpp"
#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

/// A connection also closes when its peer finishes or dies. The job hears of those within this
/// time, and knows the cause better.
constexpr std::chrono::milliseconds kGrace = 7 * Engine::kPatrolInterval;

}  // namespace

Engine::Engine(Control& control, const Settings& settings)
    : control_(control),
      self_(control.rank()),
      timeout_(settings.timeout.value_or(default_timeout(control.address()))),
      port_(control.address(), settings.peek),
      by_rank_(static_cast<std::size_t>(control.size())) {}

void Engine::lock() {
  constexpr int kSpins = 256;  // about as long as one send
  if (mutex_.try_lock()) return;
  ++queued_;
  for (int spins = 0; !mutex_.try_lock(); detail::relax()) {
    if (++spins < kSpins) continue;
    mutex_.lock();
    break;
  }
  --queued_;
}

Engine::Peer& Engine::peer(Rank rank) {
  std::unique_ptr<Peer>& slot = by_rank_[static_cast<std::size_t>(rank)];
  if (!slot) {
    slot = std::make_unique<Peer>(rank, *this);
    peers_.push_back(slot.get());
  }
  return *slot;
}

Engine::Traffic Engine::poll() {
  Traffic traffic = Traffic::kNone;
  for (const Port::Completion& completion : port_.next_completions()) {
    traffic = Traffic::kAnswers;
    if (auto* message = static_cast<Message*>(completion.context)) {
      Peer& other = peer(message->peer);
      if (completion.error != 0) hear(other);  // its last words
      other.link.pipe().on_completion(*message, completion.error);
    }
  }
  for (Peer* other : peers_) traffic = std::max(traffic, hear(*other));
  return traffic;
}

Engine::Traffic Engine::hear(Peer& other) {
  Link& link = other.link;
  const Sequence received = link.received();
  const std::uint64_t served = link.requests_served();
  for (Pipe& pipe = link.pipe(); const auto message = pipe.front(); pipe.pop()) {
    link.receive(*message);
  }
  if (link.received() == received) return Traffic::kNone;
  if (link.pipe().has_backlog()) hold(other.rank);
  return link.requests_served() != served ? Traffic::kRequests : Traffic::kAnswers;
}

/// The pipes come second: asking the port may move a message out of its socket and into one.
bool Engine::may_sleep() {
  const auto has_mail = [](Peer* other) { return other->link.pipe().front().has_value(); };
  return port_.may_sleep() && std::ranges::none_of(peers_, has_mail);
}

void Engine::hold(Rank rank) {
  Peer& held = peer(rank);
  if (!std::exchange(held.held, true)) holding_.push_back(&held);
}

void Engine::send_held() {
  std::erase_if(holding_, [](Peer* held) {
    Pipe& pipe = held->link.pipe();
    pipe.send_backlog();
    held->link.send_draft();
    held->held = pipe.has_backlog();
    return !held->held;
  });
}

void Engine::shut_out(Rank rank) { peer(rank).link.pipe().close("it has been shut out"); }

void Engine::patrol() {
  for (Peer* other : peers_) {
    Link& link = other->link;
    if (link.broken()) {
      other->broken_for += kPatrolInterval;
      if (other->broken_for != kGrace) continue;
      losses_.push_back(other);
      has_losses_ = true;
      continue;
    }
    dial(*other);
    const bool connected = link.pipe().connected();
    const bool spoke = std::exchange(other->heard, link.received()) != link.received();
    other->silent += kPatrolInterval;
    if (spoke || (connected && !link.expects_answer())) {
      other->silent = {};
      // Or the loss of a last put would go unnoticed, and its receiver would wait for ever.
      link.ask_to_confirm(link.last_put());
      link.send_draft();
    } else if (!control_.is_running(other->rank)) {
      other->silent = {};
    } else if (other->silent > timeout_ && timeout_.count() != 0) {
      link.pipe().close(fmt::format(
          "{} for {} ms; let TCP pass between the hosts on all ports, or raise "
          "FARSIDE_OFI_TIMEOUT_MS",
          connected ? "its data connection was silent" : "no data connection could be made",
          timeout_.count()));
    }
  }
}

void Engine::report_losses() {
  if (!has_losses_.load(std::memory_order_relaxed)) return;
  std::unique_lock lock(*this);
  const std::vector<Peer*> losses = std::exchange(losses_, {});
  has_losses_ = false;
  lock.unlock();
  for (Peer* lost : losses) {
    try {
      control_.check(lost->rank);
      control_.lose(lost->rank, lost->link.pipe().cause());
    } catch (const PeerError&) {  // NOLINT(bugprone-empty-catch): the job knows already
    }
  }
}

void Engine::throw_lost(Rank rank) {
  std::unique_lock lock(*this);
  Peer& lost = peer(rank);
  while (lost.broken_for < kGrace) {
    lock.unlock();
    control_.check(rank);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
  }
  lock.unlock();
  const std::string& cause = lost.link.pipe().cause();  // which no longer changes
  control_.lose(rank, cause);
  control_.check(rank);
  throw PeerError(rank, cause);
}

}  // namespace farside::fabric::ofi
