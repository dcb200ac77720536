#include "base/codec.hpp"

#include <memory>
#include <utility>

namespace farside::base {

msgpack::object_handle parse_message(std::string_view bytes) try {
  constexpr std::size_t kMaxDepth = 16;
  constexpr std::size_t kFirstChunk = 1000;  // malloc is far slower for the default of 8 KiB
  const std::size_t size = bytes.size();
  std::size_t used = 0;
  auto zone = std::make_unique<msgpack::zone>(kFirstChunk);
  const msgpack::object value = msgpack::unpack(*zone, bytes.data(), size, used, nullptr, nullptr,
                                                {size, size, size, size, size, kMaxDepth});
  if (used != size) throw Error("a control message is malformed: bytes follow its end");
  return {value, std::move(zone)};
} catch (const msgpack::unpack_error& error) {
  throw Error(std::string("a control message is malformed: ") + error.what());
}

}  // namespace farside::base
