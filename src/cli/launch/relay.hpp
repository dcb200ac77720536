#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/system.hpp"

namespace farside::cli {

/// Copies the nodes' output to this process's standard output and error, a whole line at a time.
/// A last line without a newline is kept, and gets one only if other output follows it.
class Relay {
 public:
  Relay();
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  /// `target` is STDOUT_FILENO or STDERR_FILENO.
  void add(base::Descriptor reader, int target);

  /// Copies until `result` is readable or closed, and then what is left in the pipes. Data in
  /// `result` means that the job has failed. After that, or a signal, it gives up on a reader that
  /// has stalled.
  void copy_until(const base::Descriptor& result);

  /// Ends a line that a node left open on standard error, and waits for room for the cause of a
  /// failure. If the reader has stalled, standard error is discarded from then on.
  void prepare_last_line();

  /// Why output was lost, if any was.
  [[nodiscard]] std::optional<std::string> failure() const;

 private:
  struct Source;

  /// This process's standard output or standard error.
  struct Sink {
    int fd = -1;
    int error = 0;
    int result = -1;
    bool has_failed = false;  ///< The job has failed, even if `result` has been read since.
    const Source* open_line = nullptr;  ///< The source of an unfinished last line, if any.

    /// False once there is an error.
    bool wait_for_room();
    void write(std::string_view text);
    void pass_on(Source& source, std::size_t bytes);
  };

  /// One stream of one node.
  struct Source {
    base::Descriptor reader;
    Sink* sink = nullptr;
    std::string pending = {};

    /// False if nothing was there to read.
    bool copy_some();
    void close();
  };

  Sink output_;
  Sink error_;
  Sink* error_sink_;  ///< `output_` if both are one file, as on a terminal.
  std::vector<Source> sources_;
};

}  // namespace farside::cli
