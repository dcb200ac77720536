#include "spec/verify/audit.hpp"

#include <fmt/core.h>

#include "check/native/virtual_lane.hpp"
#include "farside/error.hpp"
#include "farside/object.hpp"

namespace farside::spec {

void Audit::begin_move(std::string_view name) { current_move_[core::current_lane] = name; }

void Audit::accesses_memory() {
  const std::string_view move = current_move_[core::current_lane];
  if (move.empty()) return;  // a constructor, a destructor or a daemon
  active_.moves.insert(move);
  const Call* call = Call::current();
  while (call != nullptr && call->object().name() != object_) call = call->outer();
  if (call != nullptr) active_.methods.insert(call->method());
}

void Audit::performs(const Call& call) {
  if (call.object().name() != object_) return;
  handed_over_.moves.insert(current_move_[core::current_lane]);
  for (const Call* scope = &call; scope != nullptr; scope = scope->outer()) {
    handed_over_.methods.insert(scope->method());
  }
}

void Audit::fails(const std::exception& error) {
  if (static_cast<checker::VirtualLane&>(*core::current_lane).strand().abandoned()) return;
  if (fault_.empty()) fault_ = error.what();
}

void Audit::conclude(const CheckReport& report) const {
  const auto refuse = [](std::string_view failure) {
    throw UsageError(fmt::format(
        "the specification's run fails: {}; repair the specification, the move or the constructor",
        failure));
  };
  if (!fault_.empty()) refuse(fault_);
  if (report.violation) {
    using enum Violation::Kind;
    const Violation::Kind kind = report.violation->kind;
    if (kind == kDeadlock || kind == kException || kind == kOutOfBounds) return;
    refuse(report.violation->message);
  }
  if (report.verdict != Verdict::kVerified) return;

  for (const std::string_view method : active_.methods) {
    if (handed_over_.methods.contains(method)) continue;
    throw UsageError(
        fmt::format("{}() does not hand over, so its code would be compared with itself; start it "
                    "with `if (call.is_abstract()) return spec::perform(call, ...)`",
                    method));
  }
  for (const std::string_view move : active_.moves) {
    if (handed_over_.moves.contains(move)) continue;
    throw UsageError(
        fmt::format("the move \"{}\" never hands over to the subject's specification; give the "
                    "subject's Object the name that it is built with, and open a Call on it in "
                    "each method",
                    move));
  }
}

}  // namespace farside::spec
