#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace farside::fabric::ofi {

/// Guesses from a thread's requests to one peer whether its next put can share the message of a get
/// or atomic that is about to follow, as an unlock can that of the next lock. Holding the put back
/// then saves a send, but a wrong guess leaves it to the progress thread.
class PutHistory {
 public:
  enum class Request : std::uint8_t { kPut, kRead, kFlush };

  /// The sends that take as long as a held put waits for that thread. So many guesses must have
  /// been right for each that may be wrong.
  static constexpr int kCostOfMistake = 256;

  /// `is_prompt` says that the thread has neither waited nor paused since its last request.
  void add(Request request, bool is_prompt) {
    if (std::exchange(last_, request) != Request::kPut) return;
    if (!is_prompt || request == Request::kPut) {
      credit_ = std::max(credit_ - kCostOfMistake, 0);
    } else if (request == Request::kRead) {
      credit_ = std::min(credit_ + 1, kMostCredit);
    }
  }

  /// True if the latest request is a put that is worth holding back.
  [[nodiscard]] bool expects_follower() const {
    return last_ == Request::kPut && credit_ >= kCostOfMistake;
  }

 private:
  static constexpr int kMostCredit = 2 * kCostOfMistake;

  Request last_ = Request::kRead;
  int credit_ = 0;
};

}  // namespace farside::fabric::ofi
