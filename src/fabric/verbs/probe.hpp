#pragma once

#include <cstdint>

#include "fabric/verbs/device.hpp"

namespace farside::fabric::verbs {

/// How an atomic's old value comes back. Some cards leave it in the network's byte order.
enum class ReplyOrder : std::uint8_t { kHost, kSwapped };

/// Finds out, with one fetch-add through loopback. Throws ResourceError if that fails, takes more
/// than a minute, or does not add as the CPU does.
ReplyOrder probe_atomics(Device& device);

/// Whether a connection through loopback places data in order. Posts nothing. Throws ResourceError.
bool probe_order(Device& device);

}  // namespace farside::fabric::verbs
