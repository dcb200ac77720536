#include "check/native/steadiness.hpp"

#include "check/native/pulse.hpp"
namespace farside::checker {

Steadiness::Steadiness(const Task& task, CheckReport& report)
    : report_(report),
      program_(task.options, task.body, task.setting),
      judge_(task, program_, report) {
  constexpr int kMostDeadEnds = 1000;
  Search search(program_);
  Pulse pulse(kLookPeriod);
  const auto look_if_due = [&] {
    if (pulse.is_due()) task.budget.check();
  };
  search.set_pulse(look_if_due);
  try {
    for (int tried = 0; tried < kMostDeadEnds && !first_; ++tried) {
      const std::optional<Ending> ending = search.next();
      if (ending == Ending::kComplete) {
        first_ = search.graph();
      } else if (!ending || !judge_.weigh(*ending, search.graph())) {
        break;
      }
      look_if_due();
    }
  } catch (const Diverged& divergence) {
    judge_.diverged(divergence);
  }
  repeat_first();
}

void Steadiness::confirm() {
  if (!report_.violation) repeat_first();
}

/// It leaves no thread of the program alive.
void Steadiness::repeat_first() {
  try {
    if (first_) Player(program_).catch_up(*first_);
  } catch (const Diverged& divergence) {
    judge_.diverged(divergence);
  }
  program_.restart();
}

}  // namespace farside::checker
