#pragma once

#include <string_view>

#include "farside/types.hpp"

namespace farside {

/// Unless `holds`, throws ExpectationError with the file and line. The job then fails, even if the
/// error is caught.
void expect(bool holds, std::string_view what = {}, Where where = Where::current());

/// Makes `value` part of this execution's outcome. Each name may be observed once.
void observe(std::string_view name, Word value, Where where = Where::current());

}  // namespace farside
