#include "farside/detail/access.hpp"

namespace farside::detail {

constinit thread_local ThreadFlags thread_flags;

}  // namespace farside::detail
