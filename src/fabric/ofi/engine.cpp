#include "fabric/ofi/engine.hpp"

#include <fmt/core.h>
#include <sodium.h>

#include <algorithm>
#include <thread>

#include "base/codec.hpp"
#include "farside/detail/direct.hpp"
#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

/// How long a broken connection goes unreported. A connection also closes when its peer finishes or
/// dies; the control plane learns of those within this time, with a more exact cause.
constexpr std::chrono::milliseconds kReportDelay = 7 * Engine::kCheckInterval;

struct EncodedRequest : ConnectRequest {
  MSGPACK_DEFINE(listener, token.rank, token.secret)
};

}  // namespace

Engine::Engine(Control& control, const Settings& settings)
    : control_(control),
      self_(control.rank()),
      timeout_(settings.timeout.value_or(default_timeout(control.address()))),
      listener_(control.address(), settings.ports),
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

Engine::Arrivals Engine::poll() {
  constexpr int kMostShortcuts = 4;  // so that one busy peer cannot starve the others
  Arrivals arrivals = Arrivals::kNone;
  if (likely_ != nullptr) {
    arrivals = receive_from(*likely_);
    if (peers_.size() == 1 && !likely_->session.connection().awaits_writable()) return arrivals;
    if (arrivals != Arrivals::kNone && ++shortcuts_ <= kMostShortcuts) return arrivals;
  }
  shortcuts_ = 0;
  for (const base::Poller::Event& event : poller_.ready()) {
    Peer& other = peer(static_cast<Rank>(event.tag));
    if (event.writable) other.session.connection().on_writable();
    arrivals = std::max({arrivals, Arrivals::kAnswers, receive_from(other)});
  }
  return arrivals;
}

Engine::Arrivals Engine::receive_from(Peer& other) {
  Session& session = other.session;
  Connection& connection = session.connection();
  if (!connection.read()) return Arrivals::kNone;
  constexpr int kLongStreak = 64;  // pays for the two system calls
  expect(other.rank);
  streak_ = std::min(streak_ + 1, kLongStreak);
  if (streak_ == kLongStreak) connection.set_watched(false);
  const std::uint64_t served = session.requests_served();
  while (const auto message = connection.next_message()) session.receive(*message);
  return session.requests_served() != served ? Arrivals::kRequests : Arrivals::kAnswers;
}

void Engine::expect(Rank rank) {
  if (likely_ != nullptr && likely_->rank == rank) return;
  watch_all();
  likely_ = &peer(rank);
}

void Engine::watch_all() {
  streak_ = 0;
  if (likely_ != nullptr) likely_->session.connection().set_watched(true);
}

void Engine::hold(Rank rank) {
  Peer& held = peer(rank);
  if (!std::exchange(held.held, true)) holding_.push_back(&held);
}

void Engine::send_held() {
  for (Peer* held : holding_) {
    held->held = false;
    held->session.send_open_message();
  }
  holding_.clear();
}

void Engine::shut_out(Rank rank) { peer(rank).session.connection().close("it has been shut out"); }

void Engine::check_peers() {
  listener_.resume();
  for (Peer* other : peers_) {
    Session& session = other->session;
    if (session.broken()) {
      other->broken_for += kCheckInterval;
      if (other->broken_for != kReportDelay) continue;
      losses_.push_back(other);
      has_losses_ = true;
      base::wake_all(segments_.sleepers());  // so that one of them reports it
      continue;
    }
    connect(*other);
    const bool connected = session.connection().connected();
    const bool has_sent =
        std::exchange(other->last_received, session.received()) != session.received();
    other->silent += kCheckInterval;
    if (has_sent || (connected && !session.expects_answer())) {
      other->silent = {};
      // Otherwise the loss of a last put would go unnoticed, and its receiver would wait for ever.
      session.request_ack(session.last_put());
      session.send_open_message();
    } else if (!control_.is_running(other->rank)) {
      other->silent = {};
    } else if (other->silent > timeout_ && timeout_.count() != 0) {
      session.connection().close(fmt::format(
          "{} for {} ms; let TCP pass between the hosts on all ports, or raise "
          "FARSIDE_OFI_TIMEOUT_MS",
          connected ? "its data connection was silent" : "no data connection could be made",
          timeout_.count()));
    }
  }
}

bool Engine::needs_checks() const {
  return std::ranges::any_of(peers_, [](Peer* other) {
    Session& session = other->session;
    if (session.broken()) return other->broken_for < kReportDelay;
    return !session.connection().connected() || session.expects_answer() ||
           !session.is_acknowledged(session.last_put());
  });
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
      control_.lose(lost->rank, lost->session.connection().cause());
    } catch (const PeerError&) {  // NOLINT(bugprone-empty-catch): the job knows already
    }
  }
}

void Engine::throw_lost(Rank rank) {
  std::unique_lock lock(*this);
  Peer& lost = peer(rank);
  while (lost.broken_for < kReportDelay) {
    lock.unlock();
    control_.check(rank);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    lock.lock();
  }
  lock.unlock();
  const std::string& cause = lost.session.connection().cause();  // which no longer changes
  control_.lose(rank, cause);
  control_.check(rank);
  throw PeerError(rank, cause);
}

Session& Engine::session_with(Rank rank) {
  std::unique_lock lock(*this);
  Peer& other = peer(rank);
  Connection& connection = other.session.connection();
  if (other.token || other.connect_request || connection.attached() || connection.broken())
    return other.session;
  try {
    if (sodium_init() < 0) throw ResourceError("cannot draw random numbers");
    Token& token = other.token.emplace(Token{.rank = static_cast<std::uint64_t>(rank)});
    randombytes_buf(token.secret.data(), token.secret.size());
    const std::string connect_request = base::encode(EncodedRequest{{listener_.name(), token}});
    lock.unlock();
    control_.ask(rank, connect_request);
  } catch (const Error& error) {
    if (!lock) lock.lock();
    connection.close(error.what());
    throw;
  }
  return other.session;
}

void Engine::on_connect_request(Rank from, std::string_view connect_request) {
  Peer& other = peer(from);
  Connection& connection = other.session.connection();
  if (connection.broken()) throw PeerError(from, connection.cause());
  // If both nodes have sent a request, the lower rank connects.
  if (connection.attached() || (other.token && from < self_)) return;
  other.connect_request = base::decode<EncodedRequest>(connect_request);
  other.token.reset();
  connect(other);
  if (connection.broken()) throw ResourceError(connection.cause());
}

/// While the peer is unreachable, the connection stays detached and `check_peers` tries again.
void Engine::connect(Peer& other) {
  Connection& connection = other.session.connection();
  if (!other.connect_request || connection.attached() || connection.broken()) return;
  try {
    const auto addresses = base::Address::resolve(other.connect_request->listener);
    if (addresses.empty()) throw ResourceError("its data connection has no valid address");
    connection.connect(addresses.front(), other.connect_request->token);
  } catch (const Error& error) {
    connection.close(error.what());
  }
}

void Engine::handle_events() {
  for (Listener::Caller& caller : listener_.take_callers()) admit(caller);
  if (listener_.obstacle().empty()) return;
  for (Peer* other : peers_) {
    if (other->token) other->session.connection().close(listener_.obstacle());
  }
}

void Engine::admit(Listener::Caller& caller) {
  Peer* other = caller.token.rank < by_rank_.size() ? by_rank_[caller.token.rank].get() : nullptr;
  if (other == nullptr || !other->token || other->session.broken() ||
      sodium_memcmp(&*other->token, &caller.token, sizeof(Token)) != 0) {
    return;
  }
  other->token.reset();
  other->session.connection().accept(std::move(caller.socket));
}

}  // namespace farside::fabric::ofi
