#include "base/codec.hpp"

namespace farside::base {

msgpack::object_handle parse_message(std::string_view bytes) try {
  constexpr std::size_t kMaxDepth = 16;
  const std::size_t size = bytes.size();
  std::size_t used = 0;
  msgpack::object_handle value = msgpack::unpack(bytes.data(), size, used, nullptr, nullptr,
                                                 {size, size, size, size, size, kMaxDepth});
  if (used != size) throw Error("a control message is malformed: bytes follow its end");
  return value;
} catch (const msgpack::unpack_error& error) {
  throw Error(std::string("a control message is malformed: ") + error.what());
}

}  // namespace farside::base
