#pragma once

#include <string>

namespace farside::base {

/// The same for two threads that can reach each other's sockets with no file: it names the running
/// kernel, the network namespace and the user. Empty if /proc does not tell.
std::string network_identity();

/// The same for two that can also open each other's files by process id: it adds the process and
/// user namespaces.
std::string host_identity();

}  // namespace farside::base
