#include "chain/serve/executor.hpp"

#include <algorithm>

namespace farside::chain {
namespace {

constexpr std::uint64_t kSlice = 512;  // steps; a lookup fits in one

}  // namespace

Executor::Executor(Node& node, std::shared_ptr<Wire> wire, Installation installation,
                   std::uint64_t step_budget)
    : node_(node),
      wire_(std::move(wire)),
      installation_(std::move(installation)),
      step_budget_(step_budget),
      published_(node) {}

void Executor::serve(Daemon& daemon) {
  while (daemon.await_write([this] { return has_work(); })) {
    if (wire_->has_knock()) {
      for (const Wire::Connection& connection : wire_->accept()) {
        callers_.push_back({connection, Instance(installation_, {.step_budget = step_budget_})});
      }
    }
    for (Caller& caller : callers_) {
      try {
        give_turn(caller);
      } catch (const PeerError& error) {
        if (error.rank() != caller.connection.rank || error.rank() == node_.rank()) throw;
        caller.has_failed = true;
      }
    }
    std::erase_if(callers_, [](const Caller& caller) { return caller.has_failed; });
  }
}

bool Executor::has_work() const {
  return wire_->has_knock() || std::ranges::any_of(callers_, [this](const Caller& caller) {
           return wire_->has_call(caller.connection);
         });
}

void Executor::give_turn(Caller& caller) {
  if (caller.is_running) {
    node_.check_alive({caller.connection.rank});  // or a dead caller's loop spends its whole budget
  } else {
    if (!wire_->has_call(caller.connection)) return;
    wire_->read_call(caller.connection, call_);
    caller.instance.begin(call_);
  }
  caller.is_running = !caller.instance.advance(kSlice);
  if (!caller.is_running) answer(caller);
}

void Executor::answer(Caller& caller) {
  caller.instance.add_to(counts_);
  published_.local().store(counts_);
  if (const std::optional<CallError>& error = caller.instance.error()) {
    const std::string_view cause = error->what();
    wire_->send_answer(caller.connection, std::as_bytes(std::span(cause)), error->kind());
  } else {
    wire_->send_answer(caller.connection, caller.instance.reply(), std::nullopt);
  }
}

}  // namespace farside::chain
