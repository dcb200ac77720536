#include "cli/doctor/pairs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "base/backoff.hpp"
#include "base/codec.hpp"
#include "base/system.hpp"
#include "farside/error.hpp"
#include "membership/mesh.hpp"

namespace farside::cli::doctor {
namespace {

/// How many reads are timed. There are fewer if together they take longer than `kReadsWithin`.
constexpr std::size_t kReads = 101;
constexpr std::chrono::milliseconds kReadsWithin{200};

/// A word that differs in every byte from the next index's, and changes if its bytes are reversed.
Word pattern(std::size_t index) { return (index + 1) * 0x9e37'79b9'7f4a'7c15; }

void verify(std::string_view operation, Word found, Word expected) {
  if (found == expected) return;
  throw Error(fmt::format("{} gave {:#x} instead of {:#x}", operation, found, expected));
}

/// The steps of `test_operations`.
class OperationTest {
 public:
  OperationTest(fabric::Endpoint& endpoint, fabric::Target remote, Deadline deadline)
      : endpoint_(endpoint), remote_(remote), deadline_(deadline) {}

  void words() {
    endpoint_.put_word(remote_, pattern(0));
    finish("a put", endpoint_.flush(remote_.rank));
    verify("a read after a put", read(), pattern(0));
  }

  void atomics() {
    const auto apply = [&](fabric::Atomic operation) {
      return endpoint_.atomic_now(remote_, operation);
    };
    const Word start = read();
    verify("a fetch-add", apply({fabric::Atomic::Kind::kFetchAdd, 5, 0}), start);
    verify("a failing compare-swap", apply({fabric::Atomic::Kind::kCompareSwap, start, 1}),
           start + 5);
    verify("a compare-swap", apply({fabric::Atomic::Kind::kCompareSwap, start + 5, 7}), start + 5);
    verify("a read after a compare-swap", read(), 7);
  }

  /// Its packets are of full size, so it fails where the MTUs disagree.
  void bulk(fabric::Place local) {
    const std::span words(reinterpret_cast<Word*>(local.address), kTestBytes / sizeof(Word));
    for (std::size_t index = 0; index < words.size(); ++index) words[index] = pattern(index);
    endpoint_.put(remote_, local, kTestBytes);
    finish("a bulk put", endpoint_.flush(remote_.rank));
    std::ranges::fill(words, 0);
    finish("a bulk get", endpoint_.get(local, remote_, kTestBytes));
    for (std::size_t index = 0; index < words.size(); ++index) {
      verify("a bulk get after a bulk put", words[index], pattern(index));
    }
  }

  std::chrono::nanoseconds median_read() {
    std::vector<std::chrono::nanoseconds> times;
    const Deadline first = Deadline::clock::now();
    for (Deadline start = first; times.size() < kReads && start - first < kReadsWithin;) {
      read();
      start += times.emplace_back(Deadline::clock::now() - start);
    }
    std::ranges::sort(times);
    return times[times.size() / 2];
  }

 private:
  Word read() {
    Word value = 0;
    endpoint_.read(&value, remote_, sizeof value);
    return value;
  }

  void finish(std::string_view operation, fabric::Ticket ticket) {
    for (base::Backoff backoff; !endpoint_.test(ticket, fabric::kAllPeers); backoff.pause()) {
      if (Deadline::clock::now() > deadline_) {
        throw Error(fmt::format("{} did not end in time", operation));
      }
    }
  }

  fabric::Endpoint& endpoint_;
  fabric::Target remote_;
  Deadline deadline_;
};

/// A `NodeReport` as a control message.
struct EncodedReport {
  std::vector<std::pair<std::int64_t, std::string>> results;
  std::vector<std::tuple<std::string, std::string, std::string>> problems;

  MSGPACK_DEFINE(results, problems)
};

std::string encode(const NodeReport& report) {
  EncodedReport message;
  for (const PairResult& one : report.results)
    message.results.emplace_back(one.read.count(), one.error);
  for (const Finding& one : report.problems) {
    message.problems.emplace_back(one.topic, one.text, one.remedy);
  }
  return base::encode(message);
}

NodeReport decode_report(std::string_view bytes, Rank size) {
  const auto message = base::decode<EncodedReport>(bytes);
  if (std::ssize(message.results) != size) throw Error("a node's report is for another job's size");
  NodeReport report;
  for (const auto& [read, error] : message.results) {
    report.results.push_back({std::chrono::nanoseconds(read), error});
  }
  for (const auto& [topic, text, remedy] : message.problems) {
    report.problems.push_back({Finding::Level::kProblem, topic, text, remedy});
  }
  return report;
}

/// One node of the test. Its segment has a slot for each node to work on, and a last one as the
/// local buffer of its own operations.
class PairTester final : private fabric::Control, private membership::Mesh::Listener {
 public:
  PairTester(membership::JoinResult joined, const OpenFabric& open, std::chrono::milliseconds limit)
      : mesh_(std::move(joined)), limit_(limit) {
    try {
      fabric_ = open(*this);
      segment_ = fabric_->allocate(segment_bytes());
    } catch (const Error& error) {
      open_error_ = fmt::format("rank {} cannot use the fabric: {}", rank(), error.what());
    }
    mesh_.start(*this);
  }
  PairTester(const PairTester&) = delete;
  PairTester& operator=(const PairTester&) = delete;

  ~PairTester() override {
    mesh_.say_goodbye();
    mesh_.stop();
  }

  std::vector<NodeReport> run(const Findings& problems) {
    // Others may take `limit_` for each pair, and as long again to open their fabric.
    const Deadline end = Deadline::clock::now() + limit_ * (size() + 2);
    NodeReport mine = {std::vector<PairResult>(size()), problems};
    for (Rank step = 0; step < size(); ++step) {
      const Rank target = (rank() + step) % size();  // so that no two test one node at once
      mine.results[target] = test_pair(target);
    }
    if (rank() == 0) return gather(std::move(mine), end);
    mesh_.send(0, encode(mine));
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, end + limit_, [&] { return has_gone(0); });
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
    return base::round_up(kTestBytes * (size() + 1), base::page_size());
  }

  [[nodiscard]] bool has_gone(Rank peer) const { return !mesh_.cause(peer).empty(); }

  PairResult test_pair(Rank target) try {
    if (!open_error_.empty()) return {.error = open_error_};
    deadline_ = Deadline::clock::now() + limit_;
    const fabric::Window window =
        fabric_->import(target, mesh_.ask(target, kForSegment), segment_bytes());
    const fabric::Target remote = {.address = window.base + kTestBytes * rank(),
                                   .key = static_cast<decltype(remote.key)>(window.key),
                                   .rank = target};
    const fabric::Place local = segment_->place() + kTestBytes * size();
    return {.read = test_operations(*fabric_->open_endpoint(), local, remote, deadline_)};
  } catch (const Error& error) {
    return {.error = error.what()};
  }

  std::vector<NodeReport> gather(NodeReport mine, Deadline end) {
    std::vector<NodeReport> all = {std::move(mine)};
    for (Rank peer = 1; peer < size(); ++peer) {
      std::unique_lock lock(mutex_);
      changed_.wait_until(lock, end, [&] { return reports_.contains(peer) || has_gone(peer); });
      if (reports_.contains(peer)) {
        all.push_back(reports_.at(peer));
        continue;
      }
      const std::string cause = has_gone(peer) ? mesh_.cause(peer) : "it did not finish in time";
      const PairResult unknown = {.error = fmt::format("rank {} sent no result: {}", peer, cause)};
      all.push_back({std::vector<PairResult>(size(), unknown)});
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

  /// Every loop in which the fabric waits calls this, so it enforces the time limit of a pair.
  void check(Rank peer) const override {
    mesh_.check(peer);
    if (Deadline::clock::now() > deadline_.load()) {
      throw PeerError(peer, fmt::format("it did not answer within {} ms", limit_.count()));
    }
  }

  void on_message(Rank from, std::string_view message) override {
    const std::scoped_lock lock(mutex_);
    reports_[from] = decode_report(message, size());
    changed_.notify_all();
  }

  std::string on_question(Rank from, std::string_view question) override {
    if (!open_error_.empty()) throw ResourceError(open_error_);
    return question == kForSegment ? segment_->descriptor()
                                   : fabric_->answer(from, question.substr(1));
  }

  void on_departure(Rank /*peer*/) override {
    const std::scoped_lock lock(mutex_);
    changed_.notify_all();
  }

  membership::Mesh mesh_;
  std::chrono::milliseconds limit_;
  std::atomic<Deadline> deadline_ = Deadline::max();  ///< Of the pair under test.
  std::unique_ptr<fabric::Fabric> fabric_;
  std::unique_ptr<fabric::Segment> segment_;
  std::string open_error_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<Rank, NodeReport> reports_;
};

}  // namespace

std::chrono::nanoseconds test_operations(fabric::Endpoint& endpoint, fabric::Place local,
                                         fabric::Target remote, Deadline deadline) {
  OperationTest run(endpoint, remote, deadline);
  run.words();
  run.atomics();
  run.bulk(local);
  return run.median_read();
}

std::vector<NodeReport> test_pairs(membership::JoinResult joined, const OpenFabric& open,
                                   std::chrono::milliseconds limit, const Findings& problems) {
  return PairTester(std::move(joined), open, limit).run(problems);
}

}  // namespace farside::cli::doctor
