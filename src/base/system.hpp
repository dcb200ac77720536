#pragma once

// Wrappers of system calls, and facts about this machine and process.

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace farside::base {

/// Owns a file descriptor. -1 is none.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

/// Owns readable and writable pages. Throws ResourceError.
class Mapping {
 public:
  /// Private and zeroed.
  explicit Mapping(std::size_t size);
  /// A file, shared with whoever else maps it.
  Mapping(const Descriptor& file, std::size_t size);
  Mapping(Mapping&& other) noexcept : bytes_(std::exchange(other.bytes_, {})) {}
  Mapping& operator=(Mapping&&) = delete;
  ~Mapping();

  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

 private:
  std::span<std::byte> bytes_;
};

/// Throws ResourceError: "cannot <action>: <what errno means>", and the remedy where one is known.
[[noreturn]] void throw_system_error(std::string_view action, int error = errno);

/// An environment variable, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

/// The same, as a number. Throws UsageError unless it lies from `least` to `most`.
std::optional<std::int64_t> environment_number(const char* name, std::int64_t least,
                                               std::int64_t most);

std::size_t page_size();

/// Bytes that this process could still use, going by the machine and its control group.
std::size_t available_memory();

/// "1.5 GiB".
std::string format_bytes(std::size_t bytes);

constexpr std::size_t round_up(std::size_t n, std::size_t unit) {
  return (n + unit - 1) / unit * unit;
}

/// A string that is equal for two threads that can reach each other's abstract Unix sockets. It
/// names the running kernel, the network namespace and the user. Empty if /proc does not tell.
std::string network_identity();

/// A string that is equal for two processes that can also open each other's files through /proc. It
/// adds the process and user namespaces to `network_identity`.
std::string machine_identity();

/// A library that is loaded only when a job needs it. It stays loaded until the process ends.
class SharedLibrary {
 public:
  /// Throws ResourceError, which names the Debian `package` that has the file.
  SharedLibrary(std::string file, const std::string& package);

  /// Throws ResourceError if there is none. Use it as `function<decltype(name)>("name")`.
  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  std::string file_;
  void* handle_;
};

}  // namespace farside::base
