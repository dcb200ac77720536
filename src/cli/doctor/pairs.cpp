#include "cli/doctor/pairs.hpp"

#include <fmt/core.h>

#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>

#include "base/system.hpp"
#include "cli/doctor/exercise.hpp"
#include "farside/error.hpp"
#include "membership/mesh.hpp"

namespace farside::cli::doctor {
namespace {

/// One node of the test. Its segment has a slot for each node's trial, and a last one for its own
/// side of them.
class Tester final : private fabric::Control, private membership::Mesh::Listener {
 public:
  Tester(membership::Roster roster, const OpenFabric& open, std::chrono::milliseconds limit)
      : mesh_(std::move(roster)), limit_(limit) {
    try {
      fabric_ = open(*this);
      segment_ = fabric_->allocate(segment_bytes());
    } catch (const Error& error) {
      unable_ = fmt::format("rank {} cannot use the fabric: {}", rank(), error.what());
    }
    mesh_.start(*this);
  }
  Tester(const Tester&) = delete;
  Tester& operator=(const Tester&) = delete;

  ~Tester() override {
    mesh_.say_goodbye();
    mesh_.stop();
  }

  std::vector<NodeReport> run(const Findings& problems) {
    // Others may take `limit_` for each trial, and as long again to open their fabric.
    const Deadline end = Deadline::clock::now() + limit_ * (size() + 2);
    NodeReport mine = {std::vector<Trial>(size()), problems};
    for (Rank step = 0; step < size(); ++step) {
      const Rank target = (rank() + step) % size();  // so that each has one visitor at a time
      mine.trials[target] = attempt(target);
    }
    if (rank() == 0) return gather(std::move(mine), end);
    mesh_.send(0, encode(mine));
    std::unique_lock lock(mutex_);
    news_.wait_until(lock, end + limit_, [&] { return has_gone(0); });
    if (!has_gone(0) || mesh_.has_failed(0)) {
      throw Error(fmt::format("rank {} has lost rank 0, which prints the results: {}", rank(),
                              has_gone(0) ? mesh_.cause(0) : "it did not finish in time"));
    }
    return {};
  }

 private:
  static constexpr char kForFabric = 'f';
  static constexpr std::string_view kForSegment = "segment";

  [[nodiscard]] std::size_t segment_bytes() const {
    return base::round_up(kExerciseBytes * (size() + 1), base::page_size());
  }

  [[nodiscard]] bool has_gone(Rank peer) const { return !mesh_.cause(peer).empty(); }

  Trial attempt(Rank target) try {
    if (!unable_.empty()) return {.error = unable_};
    deadline_ = Deadline::clock::now() + limit_;
    const fabric::Window window =
        fabric_->import(target, mesh_.ask(target, kForSegment), segment_bytes());
    const fabric::Target remote = {.address = window.base + kExerciseBytes * rank(),
                                   .key = static_cast<decltype(remote.key)>(window.key),
                                   .rank = target};
    const fabric::Place local = segment_->place() + kExerciseBytes * size();
    return {.read = exercise(*fabric_->open_endpoint(), local, remote, deadline_)};
  } catch (const Error& error) {
    return {.error = error.what()};
  }

  std::vector<NodeReport> gather(NodeReport mine, Deadline end) {
    std::vector<NodeReport> all = {std::move(mine)};
    for (Rank peer = 1; peer < size(); ++peer) {
      std::unique_lock lock(mutex_);
      news_.wait_until(lock, end, [&] { return reports_.contains(peer) || has_gone(peer); });
      if (reports_.contains(peer)) {
        all.push_back(reports_.at(peer));
        continue;
      }
      const std::string cause = has_gone(peer) ? mesh_.cause(peer) : "it did not finish in time";
      const Trial unknown = {.error = fmt::format("rank {} sent no result: {}", peer, cause)};
      all.push_back({std::vector<Trial>(size(), unknown)});
    }
    return all;
  }

  [[nodiscard]] Rank rank() const override { return mesh_.rank(); }
  [[nodiscard]] Rank size() const override { return mesh_.size(); }
  [[nodiscard]] std::string address() const override { return mesh_.address(); }
  [[nodiscard]] bool is_running(Rank peer) const override { return mesh_.is_running(peer); }

  std::string ask(Rank peer, std::string_view request) override {
    return mesh_.ask(peer, kForFabric + std::string(request));
  }

  /// Every loop in which the fabric waits comes here, so this is what bounds a trial.
  void check(Rank peer) const override {
    mesh_.check(peer);
    if (Deadline::clock::now() > deadline_.load()) {
      throw PeerError(peer, fmt::format("it did not answer within {} ms", limit_.count()));
    }
  }

  void on_message(Rank from, std::string_view message) override {
    const std::scoped_lock lock(mutex_);
    reports_[from] = decode_report(message, size());
    news_.notify_all();
  }

  std::string on_question(Rank from, std::string_view question) override {
    if (!unable_.empty()) throw ResourceError(unable_);
    return question == kForSegment ? segment_->descriptor()
                                   : fabric_->answer(from, question.substr(1));
  }

  void on_departure(Rank /*peer*/) override {
    const std::scoped_lock lock(mutex_);
    news_.notify_all();
  }

  membership::Mesh mesh_;
  std::chrono::milliseconds limit_;
  std::atomic<Deadline> deadline_ = Deadline::max();  ///< Of the trial in progress.
  std::unique_ptr<fabric::Fabric> fabric_;
  std::unique_ptr<fabric::Segment> segment_;
  std::string unable_;

  std::mutex mutex_;
  std::condition_variable news_;
  std::map<Rank, NodeReport> reports_;
};

}  // namespace

std::vector<NodeReport> test_pairs(membership::Roster roster, const OpenFabric& open,
                                   std::chrono::milliseconds limit, const Findings& problems) {
  return Tester(std::move(roster), open, limit).run(problems);
}

}  // namespace farside::cli::doctor
