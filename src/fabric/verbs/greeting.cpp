#include "fabric/verbs/greeting.hpp"

#include "base/codec.hpp"

MSGPACK_ADD_ENUM(farside::fabric::verbs::GidKind);

namespace farside::fabric::verbs {
namespace {

struct Message : Greeting {
  MSGPACK_DEFINE(queue_pair, first_packet, lid, gid_kind, gid, pkey, needs_grh, mtu, read_depth,
                 max_message, flush_word.base, flush_word.key, ready, in_order)
};

}  // namespace

std::string encode(const Greeting& greeting) { return base::encode(Message{greeting}); }

Greeting decode(std::string_view message) { return base::decode<Message>(message); }

}  // namespace farside::fabric::verbs
