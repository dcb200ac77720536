#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <system_error>
#include <tuple>

#include "base/system.hpp"
#include "core/live/waiting/wait_reporter.hpp"

namespace farside::core {

WaitReporter::WaitReporter(const JobOptions& options, membership::Mesh& mesh, ThreadTable& threads)
    : mesh_(mesh),
      threads_(threads),
      report_after_(options.report_after.value_or(std::chrono::milliseconds(0))),
      signal_(std::in_place, options.report_signal.value_or(0)) {
  if (report_after_.count() == 0 && options.report_signal.value_or(0) == 0) return;
  try {
    const base::SignalsBlocked blocked;
    thread_ = std::thread(&WaitReporter::run, this);
  } catch (const std::system_error& error) {
    base::throw_system_error("start a thread", error.code().value());
  }
}

void WaitReporter::stop() noexcept {
  if (!thread_.joinable()) return;
  stopping_ = true;
  base::wake_reporters();
  thread_.join();
  signal_.reset();
}

void WaitReporter::on_request(Rank peer) {
  if (report_after_.count() == 0) return;
  requester_ = peer;
  base::wake_reporters();
}

void WaitReporter::report_everywhere() {
  if (report_after_.count() == 0) return;
  mesh_.broadcast(kRequest);
  on_request(mesh_.rank());
}

std::string WaitReporter::describe() const {
  std::string text;
  threads_.for_each_thread([&](ThreadSlot& slot) {
    text += fmt::format("thread {}: {}\n", slot.index, slot.status.describe(mesh_.size()));
  });
  if (finisher_.is_waiting()) text += "finished: " + finisher_.describe(mesh_.size()) + "\n";
  return text;
}

void WaitReporter::run() {
  for (;;) {
    const base::Subscription wakeup = base::subscribe_reporter();  // first, so no wake-up is lost
    if (stopping_) return;
    if (signal_->take()) print("report on a signal");
    // The nodes at one barrier all ask at about the same time, and one report answers them all.
    const Deadline now = Deadline::clock::now();
    const Rank requester = requester_.exchange(kNobody);
    if (requester != kNobody && now >= quiet_until_) report_stall(requester);
    const Deadline due = next_due();
    if (due <= now) {
      mesh_.broadcast(kRequest);
      report_stall(mesh_.rank());
    } else {
      // A wait that begins later is due no sooner than this, so it need not wake this thread.
      const Deadline until = report_after_.count() == 0 ? due : std::min(due, now + report_after_);
      std::ignore = wakeup.sleep(until - now);
    }
  }
}

Deadline WaitReporter::next_due() const {
  if (report_after_.count() == 0) return Deadline::max();
  Deadline due = Deadline::max();
  threads_.for_each_thread(
      [&](ThreadSlot& slot) { due = std::min(due, slot.status.due(report_after_)); });
  return due;
}

void WaitReporter::report_stall(Rank stalled) {
  print(fmt::format("a wait on rank {} is taking long", stalled));
  threads_.for_each_thread([](ThreadSlot& slot) { slot.status.postpone(); });
  quiet_until_ = Deadline::clock::now() + report_after_ / 2;
}

/// Uses one write, and puts the rank on each line, since a launcher mixes the lines of all nodes.
void WaitReporter::print(std::string_view occasion) const {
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
