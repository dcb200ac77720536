#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <vector>

#include "base/system.hpp"
#include "farside/types.hpp"

namespace farside::x86 {

/// The memory of a process, read through /proc. What is read must not change meanwhile.
class Image {
 public:
  /// The main thread's stack may grow to this size.
  static constexpr Word kStackBytes = 8 << 20;

  struct Mapping {
    Word start;
    Word end;
    bool is_writable;
    bool is_executable;
    Word offset;       ///< In its file.
    std::string name;  ///< A path, a word such as "[heap]", or nothing.
  };

  /// Throws ResourceError if the kernel refuses.
  explicit Image(pid_t process);

  [[nodiscard]] pid_t process() const { return process_; }
  /// False once the process has ended, and all reads give zeros.
  [[nodiscard]] bool is_alive() const;
  /// The readable mappings, in ascending order.
  [[nodiscard]] std::span<const Mapping> mappings() const { return mappings_; }
  /// Null if the address cannot be read.
  [[nodiscard]] const Mapping* find(Word address) const;

  /// Gives zeros for bytes that the process has not mapped.
  void read(Word address, std::span<std::byte> bytes) const;
  /// The same for code, without the breakpoints that a debugger has put into it.
  void read_code(Word address, std::span<std::byte> bytes) const;
  void write(Word address, std::span<const std::byte> bytes) const;

  template <class T>
  [[nodiscard]] T read(Word address) const {
    T value;
    read(address, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

 private:
  pid_t process_;
  base::Descriptor memory_;
  std::vector<Mapping> mappings_;
};

}  // namespace farside::x86
