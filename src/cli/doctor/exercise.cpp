#include "cli/doctor/exercise.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <vector>

#include "base/backoff.hpp"
#include "farside/error.hpp"

namespace farside::cli::doctor {
namespace {

using fabric::Atomic;

/// Fewer if they take longer than this together.
constexpr std::size_t kReads = 101;
constexpr std::chrono::milliseconds kReadsWithin{200};

/// Differs in every byte from its neighbours, and from itself in the other byte order.
Word pattern(std::size_t index) { return (index + 1) * 0x9e37'79b9'7f4a'7c15; }

void verify(std::string_view operation, Word found, Word expected) {
  if (found == expected) return;
  throw Error(fmt::format("{} gave {:#x} instead of {:#x}", operation, found, expected));
}

class Exercise {
 public:
  Exercise(fabric::Endpoint& endpoint, fabric::Target remote, Deadline deadline)
      : endpoint_(endpoint), remote_(remote), deadline_(deadline) {}

  void words() {
    endpoint_.put_word(remote_, pattern(0));
    finish("a put", endpoint_.flush(remote_.rank));
    verify("a read after a put", read(), pattern(0));
  }

  void atomics() {
    const auto apply = [&](Atomic operation) { return endpoint_.atomic_now(remote_, operation); };
    const Word start = read();
    verify("a fetch-add", apply({Atomic::Kind::kFetchAdd, 5, 0}), start);
    verify("a failing compare-swap", apply({Atomic::Kind::kCompareSwap, start, 1}), start + 5);
    verify("a compare-swap", apply({Atomic::Kind::kCompareSwap, start + 5, 7}), start + 5);
    verify("a read after a compare-swap", read(), 7);
  }

  /// Its packets are of full size, so it fails where the MTUs disagree.
  void bulk(fabric::Place local) {
    const std::span words(reinterpret_cast<Word*>(local.address), kExerciseBytes / sizeof(Word));
    for (std::size_t index = 0; index < words.size(); ++index) words[index] = pattern(index);
    endpoint_.put(remote_, local, kExerciseBytes);
    finish("a bulk put", endpoint_.flush(remote_.rank));
    std::ranges::fill(words, 0);
    finish("a bulk get", endpoint_.get(local, remote_, kExerciseBytes));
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

}  // namespace

std::chrono::nanoseconds exercise(fabric::Endpoint& endpoint, fabric::Place local,
                                  fabric::Target remote, Deadline deadline) {
  Exercise run(endpoint, remote, deadline);
  run.words();
  run.atomics();
  run.bulk(local);
  return run.median_read();
}

}  // namespace farside::cli::doctor
