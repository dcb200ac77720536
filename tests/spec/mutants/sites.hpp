#pragma once

// Finds the fences and waits in the source of the objects.

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

#include "check/instrumentation.hpp"

namespace farside::testing {

/// What becomes of an object that loses one fence or wait.
enum class MutantResult : std::uint8_t {
  kRefuted,
  kUnneeded,   ///< The comment above it has "No case needs it:", and why it is there.
  kUnreached,  ///< The comment above it has "No case reaches it:", and why.
};

/// A fence or a wait in the objects' source.
struct Site {
  std::string file;  ///< From the repository's root.
  /// Compilers differ in which line of a long call they name.
  std::uint32_t first_line;
  std::uint32_t last_line;
  checker::Ordering call;
  std::string owner;  ///< The class in whose code it stands.
  MutantResult expected;

  [[nodiscard]] bool is(checker::Ordering made, Where where) const;
};

/// A call that passes on its caller's `where` is no site: each call of its function is one.
std::vector<Site> sites_in(const std::string& file, const std::string& text);

/// Those of include/farside/objects and src/objects.
const std::vector<Site>& shipped_sites();

bool is_in_objects(Where where);

std::ostream& operator<<(std::ostream& out, const Site& site);
std::ostream& operator<<(std::ostream& out, MutantResult result);

}  // namespace farside::testing
