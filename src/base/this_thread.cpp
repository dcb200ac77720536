#include "farside/detail/direct.hpp"

namespace farside::detail {

constinit thread_local ThreadState this_thread;
bool stores_are_untracked = false;

}  // namespace farside::detail
