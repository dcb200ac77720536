#pragma once

#include <string_view>

#include "farside/object.hpp"
#include "farside/region.hpp"

namespace farside {

struct AtomicOptions {
  /// The participant that holds the word.
  Rank home = 0;
  /// None means every node.
  Ranks participants = {};
};

/// A word, at first 0. Each call takes effect at one instant before it returns, whichever thread of
/// whichever node makes it. All go through the NIC, the home's too, and throw PeerError only if the
/// home fails. `load` and `compare_swap` may be used in an `await`.
class Atomic {
 public:
  Atomic(Node& node, std::string_view name, const AtomicOptions& options = {},
         Where where = Where::current());

  [[nodiscard]] Rank home() const { return word_.rank(); }

  [[nodiscard]] Word load(Where where = Where::current()) const;
  void store(Word value, Where where = Where::current());

  /// These return the old value.
  Word exchange(Word value, Where where = Where::current());
  Word fetch_add(Word n, Where where = Where::current());
  Word compare_swap(Word expected, Word desired, Where where = Where::current());

 private:
  Object object_;
  Region<Word> memory_;
  Remote<Word> word_;
};

}  // namespace farside
