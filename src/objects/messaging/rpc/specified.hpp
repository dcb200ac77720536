#pragma once

// An Rpc that a check runs as its specification.

#include <cstdint>
#include <memory>
#include <utility>

#include "objects/messaging/rpc/transport.hpp"

namespace farside::rpc {

/// A word that stands for a message and its kind, which is a procedure or an outcome.
Word word_for(std::uint8_t kind, ByteSpan bytes);
std::pair<std::uint8_t, ByteSpan> message_for(Word word);

/// The server's side. Its steps are calls on `rpc`, which it keeps.
std::unique_ptr<Transport> make_specified_transport(std::shared_ptr<const Object> rpc, Where where);

}  // namespace farside::rpc
