#pragma once

// Compiling a chain, and looking at the result.

#include <cstddef>
#include <memory>
#include <string>

#include "farside/error.hpp"

namespace farside::chain {

class Builder;
struct Compiled;

/// The source passes a limit of the compiler.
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

  /// The work requests in the queues. A call skips some, and repeats those of a loop.
  [[nodiscard]] std::size_t requests() const;
  [[nodiscard]] std::size_t queues() const;

  /// For the library's loaders and its disassembler.
  [[nodiscard]] const Compiled& compiled() const { return *compiled_; }

 private:
  std::shared_ptr<const Compiled> compiled_;
};

/// Compiles what `builder` holds. Throws CompileError past `max_requests`, or if over 255 memories
/// and buffers need a key of their own, as a buffer does that has a run-time offset or length.
[[nodiscard]] Program compile(const Builder& builder, const CompileOptions& options = {});

/// Lists each queue's requests as they are first posted, decoded from their bytes, with their
/// source lines and the fields of other requests that they edit. See docs/chains.md.
[[nodiscard]] std::string disassemble(const Program& program);

/// The listing as a picture in Graphviz's DOT language, with a column for each queue. A yellow
/// request is posted as a NOP. A red arrow is an edit, a grey one only renews the index of a WAIT
/// or an ENABLE, and a dashed one enables another queue. Past 64 requests the layout is rougher.
[[nodiscard]] std::string draw(const Program& program);

}  // namespace farside::chain
