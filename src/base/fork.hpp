#pragma once

// Keeps a child that `fork` makes away from its parent's node and descriptors.

#include <functional>
#include <mutex>
#include <utility>

namespace farside::base {

/// Tells the process that made it from a child that has inherited it through `fork`.
class ForkDetector {
 public:
  ForkDetector();

  [[nodiscard]] bool is_inherited() const;

  /// Throws UsageError in such a child.
  void check() const;

 private:
  unsigned forks_;
};

[[noreturn]] void throw_inherited();

/// No thread forks while this is held.
[[nodiscard]] std::unique_lock<std::mutex> hold_off_forks();

/// Owns a descriptor that a child must not keep: there, its number refers to /dev/null. -1 is none.
class Uninherited {
 public:
  Uninherited() = default;
  /// Calls `open` for the descriptor while no thread can fork. errno stays as `open` left it.
  explicit Uninherited(const std::function<int()>& open);
  Uninherited(Uninherited&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Uninherited& operator=(Uninherited&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Uninherited();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Treats a descriptor that it does not own as `Uninherited` does, while it lives. -1 is none.
class KeptFromChildren {
 public:
  explicit KeptFromChildren(int fd);
  KeptFromChildren(const KeptFromChildren&) = delete;
  KeptFromChildren& operator=(const KeptFromChildren&) = delete;
  ~KeptFromChildren();

 private:
  int fd_;
};

}  // namespace farside::base
