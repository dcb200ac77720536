#include "fabric/ofi/survey.hpp"

#include <fmt/core.h>

#include <set>

#include "fabric/ofi/library.hpp"
#include "fabric/ofi/settings.hpp"
#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

std::set<std::string> providers_of(const Handle<fi_info>& offers) {
  std::set<std::string> names;
  for (const fi_info* offer = offers.get(); offer != nullptr; offer = offer->next) {
    names.insert(offer->fabric_attr->prov_name);
  }
  return names;
}

}  // namespace

Survey survey() {
  Survey found;
  try {
    const std::uint32_t version = library().version();
    found.version = fmt::format("{}.{}", FI_MAJOR(version), FI_MINOR(version));
    for (const std::string& name : providers_of(all_offers())) {
      found.providers.push_back({name, name == kProvider});
    }
    settings_from_environment();
    found.chosen = find_offers("")->fabric_attr->prov_name;
    found.reason = "it works on any IP network, and lets an idle node sleep";
  } catch (const Error& error) {
    found.reason = error.what();
  }
  return found;
}

}  // namespace farside::fabric::ofi
