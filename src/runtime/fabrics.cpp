#include "runtime/fabrics.hpp"

#include <fmt/format.h>

#include "fabric/ofi/ofi.hpp"
#include "fabric/shm/shm.hpp"
#include "farside/error.hpp"
#include "farside/job.hpp"

namespace farside {

std::vector<std::string_view> fabric_names() {
  return {
      "shm",
#ifdef FARSIDE_HAVE_VERBS
      "verbs",
#endif
#ifdef FARSIDE_HAVE_OFI
      "ofi",
#endif
  };
}

core::OpenFabric runtime::find_fabric(const core::FabricChoice& choice) {
  if (choice.name == "shm") return fabric::shm::open;
#ifdef FARSIDE_HAVE_VERBS
  if (choice.name == "verbs") {
    return [network = choice.network](fabric::Control& control) {
      return fabric::verbs::open(control, network);
    };
  }
#endif
#ifdef FARSIDE_HAVE_OFI
  if (choice.name == "ofi") return fabric::ofi::open;
#endif
  throw UsageError(fmt::format("this build has no fabric \"{}\"; use one of: {}", choice.name,
                               fmt::join(fabric_names(), ", ")));
}

fabric::verbs::Offer runtime::rdma_offer() {
#ifdef FARSIDE_HAVE_VERBS
  return fabric::verbs::offer();
#else
  return {};
#endif
}

}  // namespace farside
