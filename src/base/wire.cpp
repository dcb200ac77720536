#include "base/wire.hpp"

#include <endian.h>

#include <cstring>

#include "farside/error.hpp"

namespace farside::base {

Writer& Writer::number(std::uint64_t value) {
  const std::uint64_t little = htole64(value);
  bytes_.append(reinterpret_cast<const char*>(&little), sizeof little);
  return *this;
}

Writer& Writer::text(std::string_view value) {
  number(value.size());
  bytes_.append(value);
  return *this;
}

std::uint64_t Reader::number() {
  std::uint64_t little = 0;
  std::memcpy(&little, take(sizeof little).data(), sizeof little);
  return le64toh(little);
}

std::string_view Reader::text() { return take(number()); }

std::string_view Reader::take(std::uint64_t size) {
  if (size > rest_.size()) throw Error("a control message ends early");
  const std::string_view taken = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return taken;
}

}  // namespace farside::base
