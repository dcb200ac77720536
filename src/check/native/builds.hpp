#pragma once

#include <deque>
#include <optional>
#include <string>

#include "core/host.hpp"

namespace farside::checker {

/// The objects and regions of one execution. The first participant to build one makes it for all,
/// so that building waits for nobody and adds no order.
class Builds {
 public:
  enum class Part : std::uint8_t { kNone, kAwaited, kHeld, kLetGo };

  struct Build {
    core::Declaration declaration;
    std::uint64_t key = 0;  ///< The same in every execution.
    Rank first_builder = 0;
    Where where;
    std::vector<Part> parts;  ///< By rank.
  };

  explicit Builds(Rank nodes) : nodes_(nodes) {}

  void clear() { count_ = 0; }

  /// Throws UsageError for a name in use, or a declaration that differs from another node's.
  Build& join(Rank rank, const core::Declaration& declaration, Where where);

  /// Frees the name, and those of an object's parts, which its daemon may hold for longer.
  void let_go(Rank rank, Build& build);

  /// Says which participant never built what, if any.
  [[nodiscard]] std::optional<std::string> unfinished() const;

 private:
  Rank nodes_;
  std::deque<Build> builds_;  ///< Those past `count_` are kept for their buffers.
  std::size_t count_ = 0;
};

}  // namespace farside::checker
