#include "core/live/reports/watchman.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <system_error>

#include "base/signals.hpp"
#include "base/system.hpp"

namespace farside::core {

Watchman::Watchman(const JobOptions& options, membership::Mesh& mesh, Crew& crew)
    : mesh_(mesh),
      crew_(crew),
      patience_(options.report_after.value_or(std::chrono::milliseconds(0))),
      signal_(std::in_place, options.report_signal.value_or(0)) {
  if (patience_.count() == 0 && options.report_signal.value_or(0) == 0) return;
  try {
    const base::SignalsBlocked blocked;
    thread_ = std::thread(&Watchman::keep_watch, this);
  } catch (const std::system_error& error) {
    base::throw_system_error("start a thread", error.code().value());
  }
}

void Watchman::stop() noexcept {
  if (!thread_.joinable()) return;
  stopping_ = true;
  bell::ring();
  thread_.join();
  signal_.reset();
}

void Watchman::called_by(Rank peer) {
  if (patience_.count() == 0) return;
  caller_ = peer;
  bell::ring();
}

void Watchman::report_everywhere() {
  if (patience_.count() == 0) return;
  mesh_.broadcast(kCall);
  called_by(mesh_.rank());
}

std::string Watchman::describe() const {
  std::string text;
  crew_.for_each_thread([&](Seat& seat) {
    text += fmt::format("thread {}: {}\n", seat.index, seat.activity.describe(mesh_.size()));
  });
  if (finisher_.is_waiting()) text += "finished: " + finisher_.describe(mesh_.size()) + "\n";
  return text;
}

void Watchman::keep_watch() {
  for (std::uint32_t heard = bell::rings(); !stopping_; heard = bell::rings()) {
    if (signal_->take()) print("report on a signal");
    // The nodes at one barrier call within moments of each other, and one report answers them all.
    const Deadline now = Deadline::clock::now();
    const Rank caller = caller_.exchange(kNobody);
    if (caller != kNobody && now >= quiet_until_) report_stall(caller);
    const Deadline due = next_due();
    if (due <= now) {
      mesh_.broadcast(kCall);
      report_stall(mesh_.rank());
    } else {
      // A wait that has yet to begin is due no sooner than this, so none has to ring.
      bell::listen(heard, patience_.count() == 0 ? due : std::min(due, now + patience_));
    }
  }
}

Deadline Watchman::next_due() const {
  if (patience_.count() == 0) return Deadline::max();
  Deadline due = Deadline::max();
  crew_.for_each_thread([&](Seat& seat) { due = std::min(due, seat.activity.due(patience_)); });
  return due;
}

void Watchman::report_stall(Rank stalled) {
  print(fmt::format("a wait on rank {} is taking long", stalled));
  crew_.for_each_thread([](Seat& seat) { seat.activity.postpone(); });
  quiet_until_ = Deadline::clock::now() + patience_ / 2;
}

/// With one write, and the rank on each line: a launcher mixes the lines of all nodes.
void Watchman::print(std::string_view occasion) const {
  const std::string lines = fmt::format("{}\n{}", occasion, describe());
  std::string text;
  for (std::size_t start = 0; start < lines.size();) {
    const std::size_t end = lines.find('\n', start) + 1;
    text += fmt::format("farside: rank {}: {}{}", mesh_.rank(), start == 0 ? "" : "  ",
                        lines.substr(start, end - start));
    start = end;
  }
  std::fputs(text.c_str(), stderr);
}

}  // namespace farside::core
