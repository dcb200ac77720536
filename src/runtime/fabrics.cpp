#include "runtime/fabrics.hpp"

#include <fmt/format.h>

#include <array>
#include <tuple>

#include "fabric/ofi/ofi.hpp"
#include "fabric/shm/shm.hpp"
#include "fabric/verbs/choice.hpp"
#include "fabric/verbs/verbs.hpp"
#include "farside/error.hpp"
#include "farside/job.hpp"

namespace farside {
namespace {

struct Entry {
  std::string_view name;
  core::OpenFabric open;
};

constexpr std::array kFabrics = {
    Entry{"shm", fabric::shm::open},
#ifdef FARSIDE_HAVE_VERBS
    Entry{"verbs", fabric::verbs::open},
#endif
#ifdef FARSIDE_HAVE_OFI
    Entry{"ofi", fabric::ofi::open},
#endif
};

}  // namespace

std::vector<std::string_view> fabric_names() {
  std::vector<std::string_view> names;
  names.reserve(kFabrics.size());
  for (const Entry& entry : kFabrics) names.push_back(entry.name);
  return names;
}

core::OpenFabric runtime::find_fabric(std::string_view name) {
  for (const Entry& entry : kFabrics) {
    if (entry.name == name) return entry.open;
  }
  throw UsageError(fmt::format("this build has no fabric \"{}\"; use one of: {}", name,
                               fmt::join(fabric_names(), ", ")));
}

bool runtime::has_rdma_device() {
#ifdef FARSIDE_HAVE_VERBS
  namespace verbs = fabric::verbs;
  try {
    std::ignore = verbs::choose(verbs::survey(), verbs::settings_from_environment());
    return true;
  } catch (const ResourceError&) {
    return false;
  }
#else
  return false;
#endif
}

}  // namespace farside
