#pragma once

#include "farside/detail/direct.hpp"

namespace farside::base {

using detail::Tally;

}  // namespace farside::base
