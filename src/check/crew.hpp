#pragma once

#include <sys/types.h>

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/system.hpp"
#include "check/shared.hpp"
#include "farside/limits.hpp"

namespace farside::checker {

/// Forked processes, at most `size` at a time, any of which may fork more. Each leaves one message
/// for the process that made the crew, its *caller*.
///
/// The caller has one child, a keeper, that adopts and reaps all the members. So the caller's other
/// children are left alone, and no member outlives the crew or the caller.
class Crew {
 public:
  /// Starts a first member, which runs `work`. It, and each copy, leaves what `work` returns.
  /// Throws ResourceError.
  Crew(int size, const std::function<std::string(Crew&)>& work);
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  /// Kills the members that are left.
  ~Crew();

  // For the caller.

  /// The next message, if one is whole within about that time.
  std::optional<std::string> receive(std::chrono::milliseconds patience);
  /// True once every member has ended, and every message has been received.
  [[nodiscard]] bool is_done() const { return done_; }
  /// Once it is done: says so if a member has ended without its message, which ends the rest.
  [[nodiscard]] std::optional<std::string> loss() const;

  // For a member.

  enum class Forked : std::uint8_t { kNot, kOriginal, kCopy };

  [[nodiscard]] bool has_room() const { return roll_->members < size_; }
  /// kNot if the crew is full, or the system refuses.
  Forked fork();
  /// Below `size`, and unlike any other present member's.
  [[nodiscard]] std::size_t seat() const { return seat_; }

 private:
  static constexpr pid_t kFree = 0;
  static constexpr pid_t kReserved = -1;

  struct Roll {
    std::array<std::atomic<pid_t>, limits::kMaxCheckJobs> seats;
    std::atomic<int> members;
    std::atomic<bool> dismissed;
    std::atomic<int> lost_status = -1;  ///< As `waitpid` gives it.
  };

  [[noreturn]] void keep(pid_t caller, const std::function<std::string(Crew&)>& work) noexcept;
  void reap_all();
  void dismiss();
  std::optional<std::size_t> reserve_seat();
  void free_seat(std::size_t seat);
  void take_seat(std::size_t seat);
  [[noreturn]] void leave(std::string_view message);

  int size_;
  Shared<Roll> roll_;
  base::Descriptor inbox_;
  base::Descriptor outbox_;
  pid_t keeper_ = 0;
  std::size_t seat_ = 0;
  std::map<pid_t, std::string> arriving_;
  bool done_ = false;
};

}  // namespace farside::checker
