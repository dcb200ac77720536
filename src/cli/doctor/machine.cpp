#include "cli/doctor/machine.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include "base/system.hpp"
#include "fabric/ofi/ofi.hpp"
#include "farside/error.hpp"
#include "runtime/fabric_choice.hpp"

namespace farside::cli::doctor {
namespace {

using enum Finding::Level;

constexpr std::uint64_t kAmpleMemlock = std::uint64_t{1} << 30;
constexpr std::uint64_t kAmpleDescriptors = 1024;

Limit limit_on(int resource) {
  rlimit limit = {};
  getrlimit(resource, &limit);
  const auto finite = [](rlim_t value) {
    return value == RLIM_INFINITY ? std::nullopt : std::optional<std::uint64_t>(value);
  };
  return {finite(limit.rlim_cur), finite(limit.rlim_max)};
}

Examination examine_own_rdma() {
#ifdef FARSIDE_HAVE_VERBS
  try {
    const fabric::verbs::Settings settings = fabric::verbs::settings_from_environment();
    const fabric::verbs::Offer offer = runtime::rdma_offer();
    Examination own = {examine_rdma(fabric::verbs::query_devices(), settings),
                       !offer.networks.empty()};
    if (own.fabric_is_usable)
      own.findings.insert(own.findings.end(), {examine_order(settings), examine_model(settings)});
    return own;
  } catch (const farside::UsageError& error) {
    return {{{kProblem, "choice", error.what(), "correct that variable, or unset it"}}};
  }
#else
  return {{{kNote, "device", "this build has no fabric verbs",
            "install libibverbs-dev and build Farside again"}}};
#endif
}

}  // namespace

Finding examine_memlock(Limit limit, bool has_rdma) {
  // Only the hard limit matters, since the verbs fabric raises the soft one.
  if (!limit.hard) return {kOk, "memlock", "locked memory is unlimited"};
  const std::string text = "locked memory is limited to " + base::format_bytes(*limit.hard);
  if (!has_rdma) return {kOk, "memlock", text + ", which matters only with an RDMA device"};
  return {*limit.hard < kAmpleMemlock ? kProblem : kNote, "memlock",
          text + ", and all of a node's network memory counts",
          "set memlock to unlimited in /etc/security/limits.conf, with LimitMEMLOCK=infinity for "
          "a service such as slurmd, or with --ulimit memlock=-1 for a container"};
}

Finding examine_descriptors(Limit limit) {
  // Only the hard limit matters, since a node raises the soft one.
  if (!limit.hard) return {kOk, "open files", "open files are unlimited"};
  const std::string text = fmt::format("a process may open {} files", *limit.hard);
  if (*limit.hard >= kAmpleDescriptors) return {kOk, "open files", text};
  return {kProblem, "open files", text + ", and a node needs some for each peer",
          "raise nofile in /etc/security/limits.conf, or LimitNOFILE for a service"};
}

Examination examine_rdma_and_limits() {
  Examination all = examine_own_rdma();
  all.findings.push_back(examine_memlock(limit_on(RLIMIT_MEMLOCK), all.fabric_is_usable));
  all.findings.push_back(examine_descriptors(limit_on(RLIMIT_NOFILE)));
  return all;
}

Examination examine_ofi() {
#ifdef FARSIDE_HAVE_OFI
  try {
    const auto [low, high] = fabric::ofi::settings_from_environment().ports;
    const std::string ports =
        high == 0 ? "that the kernel picks" : fmt::format("from {} to {}", low, high);
    return {{{kOk, "ofi", "each node listens on a TCP port " + ports}}, true};
  } catch (const UsageError& error) {
    return {{{kProblem, "ofi", error.what(), "correct that variable, or unset it"}}};
  }
#else
  return {{{kNote, "ofi", "this build has no fabric ofi, which joins hosts without RDMA",
            "build Farside again with -DFARSIDE_WITH_OFI=ON"}}};
#endif
}

Finding examine_pmix() {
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
