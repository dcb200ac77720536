#include "fabric/ofi/survey.hpp"

#include <fmt/core.h>

#include <set>

#include "fabric/ofi/library.hpp"
#include "fabric/ofi/port.hpp"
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
    const std::set<std::string> fit = providers_of(find_offers("", ""));
    for (const std::string& name : providers_of(all_offers())) {
      found.providers.push_back({name, fit.contains(name)});
    }
    const std::string wanted = settings_from_environment().provider;
    found.chosen = choose_offer(wanted, "")->fabric_attr->prov_name;
    found.reason = wanted == Settings().provider ? "the default, which works on any IP network"
                                                 : "FARSIDE_OFI_PROVIDER names it";
  } catch (const Error& error) {
    found.reason = error.what();
  }
  return found;
}

}  // namespace farside::fabric::ofi
