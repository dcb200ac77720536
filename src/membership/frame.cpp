#include "membership/frame.hpp"

#include "base/wire.hpp"
#include "farside/error.hpp"

namespace farside::membership {

Frame Frame::parse(std::string_view bytes) {
  base::Reader reader(bytes);
  const std::uint64_t kind = reader.number();
  if (kind > static_cast<std::uint64_t>(Kind::kHeartbeat)) {
    throw Error("it sent a control message of an unknown kind");
  }
  return {static_cast<Kind>(kind), reader.number(), reader.text()};
}

std::string Frame::bytes() const {
  return base::Writer().number(static_cast<std::uint64_t>(kind)).number(number).text(body).take();
}

std::string format_table(const Table& table) {
  base::Writer writer;
  for (const std::string& row : table) writer.text(row);
  return writer.take();
}

Table parse_table(std::string_view bytes, Rank size) {
  base::Reader reader(bytes);
  Table table;
  for (Rank rank = 0; rank < size; ++rank) table.emplace_back(reader.text());
  return table;
}

}  // namespace farside::membership
