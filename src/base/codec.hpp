#pragma once

// Control messages, as MessagePack. A struct lists its fields with MSGPACK_DEFINE, and an enum is
// declared with MSGPACK_ADD_ENUM.

#include <msgpack.hpp>
#include <string>
#include <string_view>

#include "farside/error.hpp"

namespace farside::base {

/// Throws Error unless `bytes` are exactly one value. What it allocates is bounded by their length.
msgpack::object_handle parse_message(std::string_view bytes);

template <class T>
std::string encode(const T& value) {
  struct Sink {
    void write(const char* data, std::size_t size) { bytes.append(data, size); }
    std::string bytes;
  } sink;
  msgpack::pack(sink, value);
  return std::move(sink.bytes);
}

/// Throws Error unless `bytes` are a T.
template <class T>
T decode(std::string_view bytes) try {
  return parse_message(bytes).get().as<T>();
} catch (const msgpack::type_error&) {
  throw Error("a control message is malformed: a field has the wrong type");
}

}  // namespace farside::base
