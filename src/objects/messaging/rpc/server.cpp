#include "objects/messaging/rpc/server.hpp"

#include <fmt/format.h>

#include <exception>
#include <string_view>
#include <utility>

#include "farside/error.hpp"

namespace farside::rpc {
namespace {

constexpr std::string_view kDropped = "its Responder was destroyed without a reply";

}  // namespace

Server::Server(Node& node, detail::Handlers handlers, std::unique_ptr<Transport> transport)
    : node_(node),
      handlers_(std::move(handlers)),
      transport_(std::move(transport)),
      dispatch_([this](CallId call, std::uint8_t procedure, ByteSpan request) {
        dispatch(call, procedure, request);
      }),
      flags_(node) {}

bool Server::claim() {
  if (thread_ == std::thread::id()) thread_ = std::this_thread::get_id();
  return is_serving_thread();
}

bool Server::has_calls() const { return transport_->is_ready() || has_handed_over(); }

std::size_t Server::serve() {
  if (current_) return 0;
  handled_ = 0;
  transport_->advance(dispatch_);
  if (has_handed_over()) send_handed_over();
  return handled_;
}

void Server::run(Daemon& daemon) {
  thread_ = std::this_thread::get_id();
  const Local<Word> is_stopped = flags_.local().member(&Flags::is_stopped);
  while (daemon.await_write([&] { return has_calls() || is_stopped.load() != 0; })) {
    if (is_stopped.load() != 0) return close(false);
    serve();
  }
  transport_->discard_answers();  // or they hold up requests that were posted and forgotten
  while (has_calls()) serve();
  close(false);  // for the handlers of other servers, which may still call
  flags_.local().member(&Flags::has_ended).store(1);
}

void Server::await_end() const {
  const Local<Word> has_ended = flags_.local().member(&Flags::has_ended);
  // A join would wait as long, but is never told of a deadlock.
  node_.await_write([&] { return has_ended.load() != 0; }, {node_.rank()});
}

void Server::close(bool finishes) {
  if (finishes) {
    send_handed_over();
    transport_->finish_answers();
  }
  transport_->close();
}

void Server::dispatch(CallId call, std::uint8_t procedure, ByteSpan request) {
  current_ = call;
  is_current_settled_ = false;
  ++handled_;
  const auto end = [&](std::string_view cause) {
    current_.reset();
    if (!is_current_settled_) transport_->answer(call, Outcome::kError, detail::bytes_of(cause));
    return !is_current_settled_;
  };
  try {
    handlers_[procedure]({*this, call, request});
  } catch (const std::exception& error) {
    if (end(error.what())) return;
    throw;  // there is no caller to tell
  } catch (...) {
    // There is no current exception if the thread is being cancelled.
    if (end("its handler threw what is no std::exception") && std::current_exception()) return;
    throw;
  }
  end(kDropped);
}

void Server::reply(ByteSpan bytes) {
  is_current_settled_ = true;  // so that an error in sending gets no second answer
  send(current_.value_or(CallId{}), Outcome::kReply, bytes);
}

void Server::send(CallId call, Outcome outcome, ByteSpan bytes) {
  if (bytes.size() <= detail::kMaxMessageBytes) return transport_->answer(call, outcome, bytes);
  const std::string cause = fmt::format("its reply of {} bytes is too long; the most is {}",
                                        bytes.size(), detail::kMaxMessageBytes);
  transport_->answer(call, Outcome::kError, detail::bytes_of(cause));
}

void Server::answer(CallId call, Outcome outcome, ByteSpan bytes) {
  if (is_serving_thread()) return send(call, outcome, bytes);
  // Only one thread's puts keep their order, so the serving thread sends it.
  const std::scoped_lock lock(mutex_);
  handed_over_.push_back({call, outcome, {bytes.begin(), bytes.end()}});
  flags_.local().member(&Flags::handed_over).fetch_add(1);
}

void Server::drop(CallId call) noexcept {
  if (is_serving_thread() && current_ == call) {
    is_current_settled_ = false;  // the handler may yet throw, which makes a better answer
    return;
  }
  node_.without_throwing([&] { answer(call, Outcome::kError, detail::bytes_of(kDropped)); });
}

bool Server::has_handed_over() const {
  return flags_.local().member(&Flags::handed_over).load() != taken_over_;
}

void Server::send_handed_over() {
  std::unique_lock lock(mutex_);
  const std::vector<HandedOver> answers = std::exchange(handed_over_, {});
  lock.unlock();
  taken_over_ += answers.size();
  for (const HandedOver& each : answers) send(each.call, each.outcome, each.bytes);
}

}  // namespace farside::rpc
