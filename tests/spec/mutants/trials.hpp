#pragma once

// Chooses the checks that are run on an object from which one fence or wait is left out.

#include <functional>
#include <vector>

#include "farside/spec/verify.hpp"
#include "spec/mutants/sites.hpp"

namespace farside::testing {

/// A check that an object passes as it is shipped.
struct Trial {
  bool is_quick;
  std::function<spec::VerifyReport()> verify;
};

/// Those of the objects that a site belongs to, quick ones first.
std::vector<Trial> trials_of(const Site& site);

/// KvStore's linearizability clients never call `get_many`. Here it races the reuse of a record.
/// As for those clients, a race that the checker warns of refutes it too.
spec::VerifyReport verify_get_many();

/// Nor do they call `put_many`. This is one thread that does, after single overwrites.
spec::VerifyReport verify_puts();

/// The trial of `FinalCheck`.
spec::VerifyReport verify_final_check();

}  // namespace farside::testing
