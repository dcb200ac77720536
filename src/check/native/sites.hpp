#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "farside/object.hpp"
#include "model/instruction.hpp"

namespace farside::checker {

/// True for a line of Farside's own.
bool is_in_library(Where where);

/// "file:line", or words where that would mean nothing to the user: "a lock guard".
std::string place_text(Where where);

/// The scope that the user's code opened, of those around `call`; null for null.
inline const Call* outermost(const Call* call) {
  while (call != nullptr && call->outer() != nullptr) call = call->outer();
  return call;
}

/// Numbers the places in the source that instructions come from. An instruction's tag is one.
class Sites {
 public:
  /// The site of a library call at `where`, inside the calling thread's call scopes.
  std::uint32_t current(Where where);

  /// "file:line" in the user's code: inside an object, of the outermost call.
  [[nodiscard]] std::string line(std::uint32_t site) const;

  /// "file:line" of the access itself, and then of the outermost call if there is one.
  [[nodiscard]] std::string lines(std::uint32_t site) const;

  /// The same for this site in every program of the process.
  [[nodiscard]] std::uint64_t hash(std::uint32_t site) const {
    return site == model::kNone ? 0 : sites_[site].hash;
  }

 private:
  struct Site {
    std::uint64_t hash;
    Where where;
    std::optional<Where> caller;
  };

  struct Recent {
    std::uint64_t hash = 0;
    std::uint32_t site = model::kNone;
  };

  std::uint32_t number(std::uint64_t hash, Where where, const Call* call);

  std::array<Recent, 256> recent_ = {};  ///< In front of `numbers_`, for speed.
  std::vector<Site> sites_;
  std::unordered_map<std::uint64_t, std::uint32_t> numbers_;
};

/// What the program was doing at each instruction, in full. Kept only for the one execution that is
/// to be told as a story.
struct Journal {
  /// A call scope that is the outermost of its thread, or is specified.
  struct Visit {
    std::string object;
    std::string kind;
    std::string method;
    std::vector<Word> arguments;
    std::optional<Word> result;
    Where where;
  };

  struct Entry {
    /// The core API's name for the call: "put", "read", "global_fence". One call may be several
    /// instructions. "await" is a failed attempt's end, and "end" a thread's.
    std::string_view function;
    Where where;
    std::optional<std::size_t> visit;
    bool in_await = false;
    /// The call whose specification has issued it: `visit`, or one inside that.
    std::optional<std::size_t> specified = {};
  };

  std::vector<Visit> visits;
  /// By thread, and then by place among that thread's operations.
  std::vector<std::vector<Entry>> entries;
};

}  // namespace farside::checker
