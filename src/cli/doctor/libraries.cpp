// The libraries that a job loads only when it needs them.

#include <fmt/format.h>

#include "base/shared_library.hpp"
#include "cli/doctor/machine.hpp"
#include "fabric/ofi/ofi.hpp"
#include "farside/error.hpp"

namespace farside::cli::doctor {

Examination examine_libfabric() {
  using enum Finding::Level;
#ifdef FARSIDE_HAVE_OFI
  const fabric::ofi::LibraryInfo library = fabric::ofi::query_library();
  Findings findings;
  if (!library.version.empty()) {
    findings.push_back({kOk, "libfabric",
                        fmt::format("version {} has the providers: {}", library.version,
                                    fmt::join(library.providers, ", "))});
  }
  if (library.chosen.empty()) {
    findings.push_back(
        {kProblem, "libfabric", library.reason, "install libfabric1, and unset FI_PROVIDER"});
  } else {
    findings.push_back({kOk, "libfabric", "ofi uses " + library.chosen + ": " + library.reason});
  }
  return {findings, !library.chosen.empty()};
#else
  return {{{kNote, "libfabric", "this build has no fabric ofi, which joins hosts without RDMA",
            "install libfabric-dev and build Farside again"}}};
#endif
}

Finding examine_pmix() {
  using enum Finding::Level;
#ifdef FARSIDE_HAVE_PMIX
  try {
    const base::SharedLibrary library("libpmix.so.2", "libpmix2");
    return {kOk, "PMIx",
            fmt::format("mpirun and srun can start jobs, with {}",
                        library.function<const char*()>("PMIx_Get_version")())};
  } catch (const ResourceError& error) {
    return {kNote, "PMIx", error.what(), "start jobs across hosts with FARSIDE_RENDEZVOUS instead"};
  }
#else
  return {kNote, "PMIx", "this build has no PMIx, which mpirun and srun need",
          "install libpmix-dev and build Farside again, or use FARSIDE_RENDEZVOUS"};
#endif
}

}  // namespace farside::cli::doctor
