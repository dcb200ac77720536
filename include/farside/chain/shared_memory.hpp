#pragma once

// Memory that a process outside the job can write while a chain reads it.

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace farside::chain {

/// Named memory that one process owns, and that other processes of the same user attach to. It
/// needs no job. Copies of a handle share one mapping, and any thread may use them.
///
/// The name lasts until the owner's last handle goes or the owner dies, however it dies. The bytes
/// last while anyone has them mapped. The name is that of an abstract Unix socket, so nothing is
/// left in any file system, and the processes must share a network namespace. Another user can
/// occupy a name, but can neither read nor supply the memory. A forked child that does not `exec`
/// keeps its parent's names and claims held.
class SharedMemory {
 public:
  static constexpr std::size_t kMaxNameBytes = 64;
  static constexpr std::size_t kMaxBytes = std::size_t{1} << 40;

  /// An advisory lock that makes its holder the only writer. It is released by its destructor, or
  /// by the death of its process.
  class Claim {
   public:
    Claim(Claim&& other) noexcept : lock_(std::exchange(other.lock_, -1)) {}
    Claim& operator=(Claim&& other) noexcept {
      std::swap(lock_, other.lock_);
      return *this;
    }
    ~Claim();

   private:
    friend class SharedMemory;
    explicit Claim(int lock) : lock_(lock) {}

    int lock_;
  };

  /// Makes `size` zeroed, page-aligned bytes. A name has letters, digits, '.', '_' and '-'. Throws
  /// UsageError for a bad name or size, and ResourceError if the name is taken.
  [[nodiscard]] static SharedMemory create(std::string_view name, std::size_t size);

  /// Throws UsageError for a bad name, and ResourceError if no process of this user owns it, or if
  /// the owner does not answer within 5 seconds.
  [[nodiscard]] static SharedMemory attach(std::string_view name);

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] std::span<std::byte> bytes() const;

  /// False once the owner has let go or died.
  [[nodiscard]] bool has_owner() const;

  /// Returns nothing if a claim is held already, in this process or another. Never waits.
  [[nodiscard]] std::optional<Claim> try_claim() const;

  /// As `try_claim`, but throws ResourceError if a claim is held already.
  [[nodiscard]] Claim claim() const;

 private:
  struct State;
  explicit SharedMemory(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace farside::chain
