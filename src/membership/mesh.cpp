#include "membership/mesh.hpp"

#include <fmt/core.h>
#include <sys/eventfd.h>

#include <numeric>
#include <system_error>
#include <utility>

#include "base/signals.hpp"
#include "farside/error.hpp"
#include "membership/transport.hpp"

namespace farside::membership {
namespace {

constexpr auto kAnswerWithin = std::chrono::minutes(5);

std::string shortened(std::string_view cause) {
  constexpr std::size_t kMaxCauseBytes = 4096;
  return std::string(cause.substr(0, kMaxCauseBytes));
}

}  // namespace

template <class Input>
void Mesh::feed(Input input) const {
  const std::scoped_lock lock(mutex_);
  if (!transport_) return;
  input(transport_->machine());
  // What is sent is with the kernel on return, so it survives the death of this process.
  const bool is_sooner = transport_->flush() < sleeps_until_;
  if (is_sooner || !transport_->machine().output().events.empty()) eventfd_write(wake_up_.get(), 1);
}

Mesh::Mesh(JoinResult joined)
    : rank_(joined.rank),
      address_(joined.address),
      peers_(static_cast<std::size_t>(joined.size)),
      wake_up_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_up_) base::throw_system_error("watch the other nodes");
  if (size() == 1) return;
  transport_ = std::make_unique<Transport>(
      std::move(joined), poller_,
      [this](const Identity& caller) { return reject_newcomer(caller); });
  poller_.watch(wake_up_.get(), transport_->free_tag());
  try {
    const base::SignalsBlocked blocked;
    thread_ = std::thread(&Mesh::serve, this);
  } catch (const std::system_error& error) {
    base::throw_system_error("start a thread", error.code().value());
  }
}

Mesh::~Mesh() { stop(); }

void Mesh::start(Listener& listener) {
  const std::scoped_lock lock(mutex_);
  listener_ = &listener;
  changed_.notify_all();
  eventfd_write(wake_up_.get(), 1);
}

void Mesh::stop() noexcept {
  if (!thread_.joinable()) return;
  say_failed("it ended without leaving the job");
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    changed_.notify_all();
    eventfd_write(wake_up_.get(), 1);
  }
  thread_.join();
}

void Mesh::multicast(std::span<const Rank> to, std::string_view message) {
  feed([&](Machine& machine) { machine.send(to, {.body = std::string(message)}); });
}

void Mesh::broadcast(std::string_view message) { multicast(all_ranks(), message); }

void Mesh::multicast_soon(std::span<const Rank> to, std::string_view message) {
  constexpr std::size_t kWorthWaitingFor = 16;
  if (to.size() < kWorthWaitingFor) return multicast(to, message);
  feed([&](Machine& machine) { machine.send_soon(to, std::string(message)); });
}

Ranks Mesh::all_ranks() const {
  Ranks all(peers_.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

std::string Mesh::ask(Rank to, std::string_view question) {
  if (to == rank_) return listener_.load()->on_question(to, question);
  std::uint64_t number = 0;
  feed([&](Machine& machine) {
    machine.send({&to, 1}, {Message::kQuestion, number = ++questions_, std::string(question)});
  });
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kAnswerWithin, [&] {
    return answers_.contains(number) || peer(to).state != State::kPresent || !transport_;
  });
  auto answer = answers_.extract(number);
  if (answer.empty()) {
    if (peer(to).state != State::kPresent) throw PeerError(to, peer(to).cause);
    if (!transport_) throw PeerError(rank_, "this node is no longer in the job");
    throw PeerError(to, "it has not answered for five minutes");
  }
  if (answer.mapped().is_error) {
    throw ResourceError("on rank " + std::to_string(to) + ": " + answer.mapped().text);
  }
  return std::move(answer.mapped().text);
}

void Mesh::say_goodbye() {
  feed([](Machine& machine) { machine.leave(Departure::kLeft, "it has left the job"); });
}

void Mesh::say_failed(std::string_view cause) {
  feed([&](Machine& machine) { machine.leave(Departure::kFailed, shortened(cause)); });
}

void Mesh::evict(Rank rank, std::string_view cause) {
  feed([&](Machine& machine) { machine.evict(rank, shortened(cause)); });
}

void Mesh::suspect(Rank rank, std::string_view cause) {
  feed([&](Machine& machine) { machine.suspect(rank, shortened(cause)); });
}

bool Mesh::await_departure(Rank rank, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return changed_.wait_until(lock, deadline,
                             [&] { return peer(rank).state != State::kPresent || !transport_; });
}

bool Mesh::is_running(Rank rank) const {
  bool is_running = true;
  feed([&](Machine& machine) { is_running = machine.is_running(rank); });
  return is_running;
}

std::vector<Rank> Mesh::failed() const {
  std::vector<Rank> ranks;
  for (Rank rank = 0; rank < size(); ++rank) {
    if (has_failed(rank)) ranks.push_back(rank);
  }
  return ranks;
}

std::string Mesh::cause(Rank rank) const {
  return peer(rank).state == State::kPresent ? std::string() : peer(rank).cause;
}

void Mesh::check(Rank rank) const {
  if (has_failed(rank)) throw PeerError(rank, peer(rank).cause);
}

/// Tells a node that is started while its job runs why it cannot join. Only rank 0 answers at the
/// rendezvous, so once that has gone, such a node waits for its join time-out instead.
Rejection Mesh::reject_newcomer(const Identity& caller) const {
  const State state = peer(caller.rank).state;
  if (transport_->machine().is_leaving()) return {"the job is ending", Rejection::kLater};
  if (state == State::kPresent) {
    return {fmt::format("the job is running, and has a rank {} already; give each node its own "
                        "rank, and each job its own name or rendezvous",
                        caller.rank),
            Rejection::kBusy};
  }
  return {fmt::format("the job is still running without rank {} ({}), and a rank cannot join it "
                      "again; start the whole job afresh",
                      caller.rank, peer(caller.rank).cause),
          state == State::kLeft ? Rejection::kLater : Rejection::kBusy};
}

/// The control thread. If it meets an error, the node fails with that as the cause.
void Mesh::serve() noexcept {
  try {
    serve_until_drained();
  } catch (const std::exception& error) {
    say_failed(error.what());
    std::unique_lock lock(mutex_);
    transport_->flush();
    changed_.wait(lock, [&] { return listener_ != nullptr || is_stopping_; });
    lock.unlock();
    if (listener_ != nullptr) on_expelled(error.what());
  }
  const std::scoped_lock lock(mutex_);
  transport_.reset();
  changed_.notify_all();
}

void Mesh::serve_until_drained() {
  std::unique_lock lock(mutex_);
  for (std::vector<Event> events;;) {
    const Clock::time_point due = transport_->maintain();
    std::vector<Event>& waiting = transport_->machine().output().events;
    if (!waiting.empty() && (listener_ != nullptr || is_stopping_)) {
      events.swap(waiting);
      lock.unlock();
      for (const Event& event : events) dispatch(event);
      events.clear();
      lock.lock();
      continue;
    }
    if (waiting.empty() && transport_->is_drained()) return;

    sleeps_until_ = due;
    lock.unlock();
    const std::vector<Poller::Event> ready = poller_.wait_until(due);
    lock.lock();
    sleeps_until_ = {};
    for (const Poller::Event event : ready) {
      eventfd_t count = 0;
      event.tag < transport_->free_tag() ? transport_->handle(event)
                                         : void(eventfd_read(wake_up_.get(), &count));
    }
  }
}

void Mesh::dispatch(const Event& event) try {
  Listener* listener = listener_;
  if (listener == nullptr) return;
  if (event.kind == Event::Kind::kExpulsion) return on_expelled(event.departure.cause);
  if (event.kind == Event::Kind::kDeparture) {
    const Departure& gone = event.departure;
    publish(gone.rank, gone.kind == Departure::kLeft ? State::kLeft : State::kFailed, gone.cause);
    return;
  }
  const Message& message = *event.message;
  for (const std::string& data : message.earlier) listener->on_message(event.from, data);
  if (message.kind == Message::kData) return listener->on_message(event.from, message.body);
  if (message.kind == Message::kQuestion) return answer(event.from, message.number, message.body);
  const std::scoped_lock lock(mutex_);
  answers_[message.number] = {message.kind == Message::kError, message.body};
  changed_.notify_all();
} catch (const Error& error) {
  if (event.kind != Event::Kind::kMessage) throw;
  evict(event.from, error.what());
}

void Mesh::answer(Rank from, std::uint64_t number, std::string_view question) {
  Message reply = {Message::kAnswer, number};
  try {
    reply.body = listener_.load()->on_question(from, question);
  } catch (const Error& error) {
    reply = {Message::kError, number, error.what()};
  }
  feed([&](Machine& machine) { machine.send({&from, 1}, std::move(reply)); });
}

void Mesh::on_expelled(std::string_view cause) {
  listener_.load()->on_expelled(cause);
  const std::string why = fmt::format("the job has expelled this node: {}", cause);
  for (Rank other = 0; other < size(); ++other) {
    if (other != rank_) publish(other, State::kFailed, why);
  }
}

void Mesh::publish(Rank rank, State state, std::string_view cause) {
  {
    const std::scoped_lock lock(mutex_);
    if (peer(rank).state != State::kPresent) return;
    peer(rank).cause = cause;
    if (state == State::kFailed) has_any_failed_ = true;
    peer(rank).state = state;
  }
  changed_.notify_all();
  listener_.load()->on_departure(rank);
}

}  // namespace farside::membership
