#pragma once

#include <string_view>

#include "farside/types.hpp"

namespace farside {

/// Unless `holds`, throws ExpectationError with the file and line. The job then fails, even if the
/// error is caught.
void expect(bool holds, std::string_view what = {}, Where where = Where::current());

/// Records `value` in the outcome that the checker lists for this execution. A name may be used
/// once.
void observe(std::string_view name, Word value, Where where = Where::current());

}  // namespace farside
