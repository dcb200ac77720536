#include "farside/check.hpp"

#include "check/inspect.hpp"
#include "spec/library/all.hpp"

namespace farside {

CheckReport check(const CheckOptions& options, const std::function<void(Node&)>& body) {
  if (options.abstract) spec::make_all_specifications();
  return checker::check_inspecting(options, body, {});
}

}  // namespace farside
