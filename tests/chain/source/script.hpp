#pragma once

// A program as its author would write it, with expressions and `while`s. The interpreter runs this
// and not the builder's tree, so it shares nothing with the builder or the compiler.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "farside/chain/builder.hpp"

namespace farside::chain::script {

using Data = std::vector<std::byte>;

inline constexpr std::size_t kLongestReply = 512;

struct Store {
  enum class Kind {
    kWordArgument,
    kBytesArgument,
    kVariable,
    kBuffer,
    kKept,
    kConstant,
    kMemory,
    kWritableMemory
  };

  Kind kind = Kind::kVariable;
  std::size_t size = 0;
  Data bytes = {};        ///< Of a constant.
  std::size_t grant = 0;  ///< Of a memory: an index into Script::grants. Two may share one.

  [[nodiscard]] bool is_memory() const { return kind >= Kind::kMemory; }
};

struct Term {
  enum class Kind {
    kNumber,  ///< `number`
    kName,    ///< All of `store`: a word argument, a variable or a kept value
    kSum,     ///< `of[0] + of[1]`
    kMinus,   ///< `of[0] - number`
    kField,   ///< `of[0].field(number, width)`
    kWord,    ///< `store.word(of[0], width)`
    kBytes,   ///< `store.bytes(of[0], of[1])`
  };

  Kind kind = Kind::kNumber;
  Word number = 0;
  std::size_t width = 8;
  std::size_t store = 0;
  std::vector<Term> of = {};
};

struct Step {
  enum class Kind { kSet, kAdd, kLet, kCopy, kIf, kLoop, kBreak, kReply };

  Kind kind = Kind::kBreak;
  /// A target and a source; or the sides of a condition, which a loop may lack; or a reply's parts.
  std::vector<Term> terms = {};
  bool wants_equal = true;
  std::size_t unrolled = 0;
  std::vector<Step> body = {};
  std::vector<Step> otherwise = {};
};

struct Script {
  std::vector<Store> stores;
  std::vector<Step> body;
  std::vector<Data> grants;  ///< What they hold before the first call.
  std::vector<Data> calls;
};

/// The same seed gives the same script everywhere. Each of its calls ends in a reply or a fault,
/// and does nothing that the language leaves open.
Script generate(std::uint64_t seed);

/// Says it in the builder's words. Store i is named `name_of(i)`.
Builder transcribe(const Script& script);
inline std::string name_of(std::size_t store) { return "s" + std::to_string(store); }

/// How often each thing happened.
using Coverage = std::map<std::string, std::size_t, std::less<>>;

struct Result {
  std::optional<Data> reply;  ///< None after a fault.
  bool is_specified = true;   ///< Not if the call did what the language leaves open.
};

Result interpret(const Script& script, const Data& call, std::vector<Data>& grants,
                 Coverage& coverage);

}  // namespace farside::chain::script
