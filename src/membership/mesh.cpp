// The mesh's messages and its thread.

#include "membership/mesh.hpp"

#include <sys/eventfd.h>

#include <algorithm>

#include "base/signals.hpp"
#include "farside/error.hpp"

namespace farside::membership {
namespace {

using namespace std::chrono_literals;

constexpr auto kAnswerWithin = 5min;
constexpr auto kDrainWithin = 5s;

}  // namespace

Mesh::Mesh(Roster roster)
    : rank_(roster.rank),
      address_(std::move(roster.address)),
      peers_(roster.links.size()),
      tick_(roster.failure_timeout / kTicksPerTimeout),
      stop_signal_(eventfd(0, EFD_CLOEXEC)) {
  if (!stop_signal_) base::throw_system_error("watch the other nodes");
  poller_.watch(stop_signal_.get(), rank_);
  for (Rank rank = 0; rank < size(); ++rank) {
    if (rank == rank_) continue;
    Link& link = peer(rank).link = std::move(roster.links[static_cast<std::size_t>(rank)]);
    peer(rank).remote = is_remote(link.fd());
    poller_.watch(link.fd(), rank);
    if (!link.flush()) poller_.watch_output(link.fd(), rank, true);
  }
}

Mesh::~Mesh() { stop(); }

void Mesh::start(Listener& listener) {
  listener_ = &listener;
  if (size() == 1) return;
  const base::SignalsBlocked blocked;
  thread_ = std::thread(&Mesh::serve, this);
}

void Mesh::stop() noexcept {
  if (!thread_.joinable()) return;
  const auto deadline = Clock::now() + kDrainWithin;
  // Closing a TCP socket that has unread bytes throws away those that it has yet to deliver.
  const auto drained = [](Peer& to) {
    const std::scoped_lock lock(to.sending);
    return to.state != State::kPresent || (to.link.flush() && !has_bytes_in_flight(to.link.fd()));
  };
  for (Peer& to : peers_) {
    while (!drained(to) && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
  }
  eventfd_write(stop_signal_.get(), 1);
  thread_.join();
}

void Mesh::send(Rank to, std::string_view message) {
  transmit(to, {Frame::Kind::kMessage, 0, message});
}

std::string Mesh::ask(Rank to, std::string_view question) {
  if (to == rank_) return listener_.load()->on_question(to, question);
  std::unique_lock lock(mutex_);
  const std::uint64_t number = ++questions_;
  transmit(to, {Frame::Kind::kQuestion, number, question});
  const bool in_time = answered_.wait_for(lock, kAnswerWithin, [&] {
    return answers_.contains(number) || peer(to).state != State::kPresent;
  });
  auto answer = answers_.extract(number);
  if (answer.empty()) {
    throw PeerError(to, in_time ? peer(to).cause : "it has not answered for five minutes");
  }
  if (answer.mapped().refused) {
    throw ResourceError("on rank " + std::to_string(to) + ": " + answer.mapped().text);
  }
  return std::move(answer.mapped().text);
}

void Mesh::say_goodbye() {
  for (Rank to = 0; to < size(); ++to) transmit(to, {Frame::Kind::kGoodbye});
}

void Mesh::transmit(Rank to, const Frame& frame) {
  if (to == rank_) return;
  const std::string bytes = frame.bytes();
  const std::scoped_lock lock(peer(to).sending);
  if (!peer(to).link.send(bytes)) poller_.watch_output(peer(to).link.fd(), to, true);
}

void Mesh::serve() {
  for (Rank from = 0; from < size(); ++from) {
    if (from != rank_) hear(from);  // the rendezvous may have read ahead
  }
  for (Clock::time_point next_tick = Clock::now();;) {
    for (const Poller::Event event : poller_.wait_until(next_tick)) {
      const auto from = static_cast<Rank>(event.tag);
      if (from == rank_) return;
      if (event.writable) {
        const std::scoped_lock lock(peer(from).sending);
        if (peer(from).link.flush()) poller_.watch_output(peer(from).link.fd(), from, false);
      }
      hear(from);
    }
    if (Clock::now() < next_tick) continue;
    tick();
    // Time in which this process did not run is not held against its peers.
    next_tick = std::max(next_tick + tick_, Clock::now() + tick_ / 2);
  }
}

void Mesh::hear(Rank from) {
  Peer& sender = peer(from);
  std::string cause = "its process ended without leaving the job";
  bool others_see_it_too = !sender.remote;
  sender.quiet_ticks = 0;
  try {
    const bool open = sender.link.receive();
    while (const std::optional<std::string> bytes = sender.link.next()) {
      if (!sender.shunned) dispatch(from, Frame::parse(*bytes));
    }
    if (open) return;
  } catch (const std::exception& error) {
    cause = error.what();
    others_see_it_too = false;
  }
  poller_.forget(sender.link.fd());
  if (sender.shunned) return;  // whoever is expelling it knows the cause
  others_see_it_too ? depart(from, State::kFailed, cause) : lose(from, cause);
}

void Mesh::dispatch(Rank from, const Frame& frame) {
  Listener& listener = *listener_;
  const bool names_a_rank = frame.number < peers_.size();
  const auto named = static_cast<Rank>(frame.number);
  switch (frame.kind) {
    case Frame::Kind::kMessage:
      return listener.on_message(from, frame.body);
    case Frame::Kind::kQuestion:
      try {
        const std::string answer = listener.on_question(from, frame.body);
        return transmit(from, {Frame::Kind::kAnswer, frame.number, answer});
      } catch (const Error& error) {
        return transmit(from, {Frame::Kind::kRefusal, frame.number, error.what()});
      }
    case Frame::Kind::kAnswer:
    case Frame::Kind::kRefusal: {
      const std::scoped_lock lock(mutex_);
      answers_[frame.number] = {frame.kind == Frame::Kind::kRefusal, std::string(frame.body)};
      return answered_.notify_all();
    }
    case Frame::Kind::kGoodbye:
      peer(from).ticks_to_expulsion = 0;
      return depart(from, State::kLeft, "it has left the job");
    case Frame::Kind::kFailed:
      peer(from).ticks_to_expulsion = 0;
      return depart(from, State::kFailed, frame.body);
    case Frame::Kind::kGaveUp:
      if (!names_a_rank || named == rank_ || named == from) {
        return depart(from, State::kFailed, frame.body);
      }
      depart(named, State::kFailed, frame.body);
      return depart(from, State::kFailed, PeerError(named, std::string(frame.body)).what());
    case Frame::Kind::kExpelled:
      if (names_a_rank) hear_of_expulsion(from, named, frame.body);
      return;
    case Frame::Kind::kHeartbeat:
      return;
    default:
      throw Error("it sent a control message that belongs to the start of a job");
  }
}

}  // namespace farside::membership
