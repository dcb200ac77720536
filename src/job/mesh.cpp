#include "job/mesh.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <csignal>
#include <span>

#include "base/wire.hpp"
#include "farside/error.hpp"

namespace farside::job {
namespace {

using namespace std::chrono_literals;

constexpr auto kAnswerWithin = 60s;
constexpr auto kDrainWithin = 5s;
constexpr std::size_t kMaxCauseBytes = 4096;

/// Signals are for the application's threads: one started in this scope takes none.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_ = {};
};

}  // namespace

Mesh::Mesh(Roster roster)
    : rank_(roster.rank),
      address_(std::move(roster.address)),
      key_(std::move(roster.key)),
      peers_(roster.links.size()),
      poller_(epoll_create1(EPOLL_CLOEXEC)),
      stop_signal_(eventfd(0, EFD_CLOEXEC)) {
  if (!poller_ || !stop_signal_) base::throw_system_error("watch the other nodes");
  for (Rank rank = 0; rank < size(); ++rank) {
    peer(rank).link = std::move(roster.links[static_cast<std::size_t>(rank)]);
    watch(rank, EPOLL_CTL_ADD, false);
  }
}

Mesh::~Mesh() { stop(); }

void Mesh::start(Listener& listener) {
  listener_ = &listener;
  if (size() == 1) return;
  const SignalsBlocked blocked;
  thread_ = std::thread(&Mesh::serve, this);
}

void Mesh::stop() noexcept {
  if (!thread_.joinable()) return;
  const auto deadline = std::chrono::steady_clock::now() + kDrainWithin;
  const auto drained = [](Peer& to) {
    const std::scoped_lock lock(to.sending);
    return to.link.flush();
  };
  for (Peer& to : peers_) {
    while (!drained(to) && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(1ms);
    }
  }
  eventfd_write(stop_signal_.get(), 1);
  thread_.join();
}

void Mesh::send(Rank to, std::string_view message) { transmit(to, Frame::kMessage, 0, message); }

std::string Mesh::ask(Rank to, std::string_view question) {
  if (to == rank_) return listener_->on_question(to, question);
  std::unique_lock lock(mutex_);
  const std::uint64_t number = ++questions_;
  transmit(to, Frame::kQuestion, number, question);
  const bool in_time = answered_.wait_for(lock, kAnswerWithin, [&] {
    return answers_.contains(number) || peer(to).state != State::kPresent;
  });
  auto answer = answers_.extract(number);
  if (answer.empty())
    throw PeerError(to, in_time ? peer(to).cause : "it has not answered for 60 s");
  if (answer.mapped().refused) {
    throw ResourceError("on rank " + std::to_string(to) + ": " + answer.mapped().text);
  }
  return std::move(answer.mapped().text);
}

void Mesh::say_goodbye() {
  for (Rank to = 0; to < size(); ++to) transmit(to, Frame::kGoodbye, 0, {});
}

void Mesh::say_failed(std::string_view cause) {
  for (Rank to = 0; to < size(); ++to) {
    transmit(to, Frame::kFailed, 0, cause.substr(0, kMaxCauseBytes));
  }
}

bool Mesh::has_failed(Rank peer) const {
  return peers_[static_cast<std::size_t>(peer)].state == State::kFailed;
}

void Mesh::expel(Rank peer, std::string_view cause) { depart(peer, State::kFailed, cause); }

void Mesh::lose(Rank peer, std::string_view cause) { depart(peer, State::kFailed, cause); }

std::vector<Rank> Mesh::failed() const {
  std::vector<Rank> ranks;
  for (Rank rank = 0; rank < size(); ++rank) {
    if (has_failed(rank)) ranks.push_back(rank);
  }
  return ranks;
}

std::string Mesh::cause(Rank peer) const {
  const Peer& gone = peers_[static_cast<std::size_t>(peer)];
  return gone.state == State::kPresent ? std::string() : gone.cause;
}

void Mesh::check(Rank peer) const {
  if (has_failed(peer)) throw PeerError(peer, peers_[static_cast<std::size_t>(peer)].cause);
}

void Mesh::check_all() const {
  if (const Rank failed = first_failure_; failed >= 0) check(failed);
}

void Mesh::transmit(Rank to, Frame frame, std::uint64_t question, std::string_view body) {
  if (to == rank_) return;
  const std::string bytes =
      base::Writer().number(static_cast<std::uint64_t>(frame)).number(question).text(body).take();
  const std::scoped_lock lock(peer(to).sending);
  if (!peer(to).link.send(bytes)) watch(to, EPOLL_CTL_MOD, true);
}

/// This node's own rank stands for the signal to stop.
void Mesh::watch(Rank rank, int operation, bool for_output) {
  epoll_event event = {.events = for_output ? EPOLLIN | EPOLLOUT : EPOLLIN, .data = {.fd = rank}};
  const int fd = rank == rank_ ? stop_signal_.get() : peer(rank).link.fd();
  if (epoll_ctl(poller_.get(), operation, fd, &event) != 0 && operation == EPOLL_CTL_ADD) {
    base::throw_system_error("watch the other nodes");
  }
}

void Mesh::serve() {
  for (Rank from = 0; from < size(); ++from) {
    if (from != rank_) hear(from);  // the rendezvous may have read ahead
  }
  std::array<epoll_event, 64> events = {};
  for (;;) {
    const int count = std::max(0, epoll_wait(poller_.get(), events.data(), events.size(), -1));
    for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(count))) {
      const Rank from = event.data.fd;
      if (from == rank_) return;
      if ((event.events & EPOLLOUT) != 0) {
        const std::scoped_lock lock(peer(from).sending);
        if (peer(from).link.flush()) watch(from, EPOLL_CTL_MOD, false);
      }
      hear(from);
    }
  }
}

void Mesh::hear(Rank from) {
  std::string cause = "its process ended without leaving the job";
  try {
    Link& link = peer(from).link;
    const bool open = link.receive();
    while (const std::optional<std::string> bytes = link.next()) dispatch(from, *bytes);
    if (open) return;
  } catch (const std::exception& error) {
    cause = error.what();
  }
  watch(from, EPOLL_CTL_DEL, false);
  depart(from, State::kFailed, cause);
}

void Mesh::dispatch(Rank from, std::string_view bytes) {
  base::Reader reader(bytes);
  const auto frame = static_cast<Frame>(reader.number());
  const std::uint64_t question = reader.number();
  const std::string_view body = reader.text();
  switch (frame) {
    case Frame::kMessage:
      return listener_->on_message(from, body);
    case Frame::kQuestion:
      try {
        return transmit(from, Frame::kAnswer, question, listener_->on_question(from, body));
      } catch (const Error& error) {
        return transmit(from, Frame::kRefusal, question, error.what());
      }
    case Frame::kAnswer:
    case Frame::kRefusal: {
      const std::scoped_lock lock(mutex_);
      answers_[question] = {frame == Frame::kRefusal, std::string(body)};
      return answered_.notify_all();
    }
    case Frame::kGoodbye:
      return depart(from, State::kLeft, "it has left the job");
    case Frame::kFailed:
      return depart(from, State::kFailed, body);
  }
  throw Error("it sent a control message of an unknown kind");
}

void Mesh::depart(Rank rank, State state, std::string_view cause) {
  if (peer(rank).state != State::kPresent) return;
  {
    const std::scoped_lock lock(mutex_);
    peer(rank).cause = cause;
    peer(rank).state = state;
    if (state == State::kFailed && first_failure_ < 0) first_failure_ = rank;
  }
  answered_.notify_all();
  listener_->on_departure();
}

}  // namespace farside::job
