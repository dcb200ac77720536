#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "farside/error.hpp"

namespace farside::chain {

/// The result of a system call. Throws ResourceError if it is negative.
inline int succeeded(int result, std::string_view action) {
  if (result >= 0) return result;
  const std::string cause = std::generic_category().message(errno);
  throw ResourceError(fmt::format("cannot {} for shared memory: {}", action, cause));
}

/// An open file or socket.
class File {
 public:
  File(int opened, std::string_view action) : number_(succeeded(opened, action)) {}
  File(File&& other) noexcept : number_(other.release()) {}
  File& operator=(File&&) = delete;
  ~File() {
    if (number_ >= 0) ::close(number_);
  }

  [[nodiscard]] int number() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

}  // namespace farside::chain
