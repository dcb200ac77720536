#include "membership/frame.hpp"

#include <tuple>
#include <utility>

#include "base/codec.hpp"
#include "farside/error.hpp"

namespace farside::membership {

Frame Frame::parse(std::string_view bytes) {
  auto [kind, number, body] =
      base::decode<std::tuple<std::uint8_t, std::int64_t, std::string>>(bytes);
  if (kind > kGaveUp) throw Error("it sent a control message of an unknown kind");
  return {static_cast<Kind>(kind), number, std::move(body)};
}

std::string Frame::bytes() const {
  return base::encode(std::tuple(static_cast<std::uint8_t>(kind), number, std::string_view(body)));
}

Table Table::parse(std::string_view bytes, Rank size) {
  using Column = std::vector<std::string>;
  auto [places, cards] = base::decode<std::pair<Column, Column>>(bytes);
  if (std::ssize(places) != size || std::ssize(cards) != size) {
    throw Error("a control message is malformed: the table of nodes has another size");
  }
  return {std::move(places), std::move(cards)};
}

std::string Table::bytes() const { return base::encode(std::tie(places, cards)); }

}  // namespace farside::membership
