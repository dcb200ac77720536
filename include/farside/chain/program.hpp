#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "farside/error.hpp"

namespace farside::chain {

class Builder;
struct Compiled;

/// The source is more than a chain can hold.
class CompileError : public UsageError {
 public:
  using UsageError::UsageError;
};

struct CompileOptions {
  /// The most work requests that the program may have, with its loops unrolled. At most 2^18.
  std::size_t max_requests = 65'536;
};

/// A compiled chain: the bytes of its work queues, and what a loader must know about them.
/// It never changes, so copies are cheap and threads may share it.
class Program {
 public:
  /// For the compiler. Throws UsageError for a null pointer.
  explicit Program(std::shared_ptr<const Compiled> compiled);

  /// The work requests in the queues. A call runs some of them, and a loop's many times.
  [[nodiscard]] std::size_t requests() const;
  [[nodiscard]] std::size_t queues() const;

  /// For the library's loaders and its disassembler.
  [[nodiscard]] const Compiled& compiled() const { return *compiled_; }

 private:
  std::shared_ptr<const Compiled> compiled_;
};

/// Compiles what `builder` holds. Throws CompileError if that passes a limit.
[[nodiscard]] Program compile(const Builder& builder, const CompileOptions& options = {});

/// Each queue's requests as they are first posted, decoded from their bytes, with their source
/// lines and the fields of other requests that they edit.
[[nodiscard]] std::string disassemble(const Program& program);

/// The same as a picture, in Graphviz's DOT language.
[[nodiscard]] std::string draw(const Program& program);

}  // namespace farside::chain
