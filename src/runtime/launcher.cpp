#include "runtime/launcher.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/system.hpp"
#include "farside/error.hpp"
#include "farside/limits.hpp"
#include "membership/pmix/client.hpp"

namespace farside::runtime {
namespace {

struct Variables {
  const char* rank;
  const char* size;
};

/// Slurm comes last, since mpirun runs inside it. Its SLURM_NTASKS would not do: a batch script has
/// that too, and what the script starts without srun is a job of one node.
constexpr std::array kLaunchers = {
    Variables{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    Variables{"PMI_RANK", "PMI_SIZE"},
    Variables{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

bool is_set(const char* variable) { return base::environment(variable).has_value(); }

bool is_placed_by_variables() { return is_set("FARSIDE_RANK") || is_set("FARSIDE_SIZE"); }

bool offers_pmix() { return is_set("PMIX_NAMESPACE") && is_set("PMIX_RANK"); }

const Variables* find_launcher() {
  const auto* found = std::ranges::find_if(
      kLaunchers, [](const Variables& names) { return is_set(names.rank) && is_set(names.size); });
  return found == kLaunchers.end() ? nullptr : found;
}

void take_place_from_variables(const Variables& names, JobOptions& options) {
  options.size = base::environment_number(names.size, 1, limits::kMaxNodes);
  options.rank = base::environment_number(names.rank, 0, limits::kMaxNodes - 1);
}

void take_place_from_pmix([[maybe_unused]] JobOptions& options) {
#ifdef FARSIDE_HAVE_PMIX
  if (!offers_pmix()) throw ResourceError("the launcher offers no PMIx");
  options.rank = membership::pmix::rank();
  options.size = membership::pmix::size();
#else
  throw ResourceError("this build has no PMIx, which needs libpmix-dev");
#endif
}

}  // namespace

bool was_launched() {
  return is_placed_by_variables() || offers_pmix() || find_launcher() != nullptr;
}

Rank presumed_rank(const JobOptions& options) try {
  if (options.rank) return *options.rank;
  if (options.size == 1 || base::environment("FARSIDE_SIZE") == "1") return 0;
  const char* variable = "FARSIDE_RANK";
  if (!options.size && !is_placed_by_variables()) {
    const Variables* names = find_launcher();
    variable = names != nullptr ? names->rank : "PMIX_RANK";
  }
  return static_cast<Rank>(
      base::environment_number(variable, 0, limits::kMaxNodes - 1).value_or(0));
} catch (const UsageError&) {
  return 0;  // joining says what is wrong with the variable
}

bool take_place_from_launcher(JobOptions& options) {
  if (options.rank || options.size || is_placed_by_variables() || !was_launched()) return false;
  const bool has_rendezvous = !options.rendezvous.empty() || is_set("FARSIDE_RENDEZVOUS");
  if (const Variables* names = find_launcher()) {
    take_place_from_variables(*names, options);
    if (has_rendezvous || options.size == 1) return false;
  }
  try {
    take_place_from_pmix(options);
  } catch (const ResourceError& error) {
    throw UsageError(fmt::format(
        "a launcher started this process, but it cannot find the others: {}; use `srun --mpi=pmix` "
        "or Open MPI's mpirun, or set FARSIDE_RENDEZVOUS=host:port and FARSIDE_SECRET_FILE, or set "
        "FARSIDE_SIZE=1 to run each process alone",
        error.what()));
  }
  return !has_rendezvous && options.size > 1;
}

}  // namespace farside::runtime
