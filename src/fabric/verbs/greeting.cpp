#include "fabric/verbs/greeting.hpp"

#include <algorithm>

#include "base/wire.hpp"

namespace farside::fabric::verbs {
namespace {

/// Calls `visit` on each field, in the order of the message.
template <class Visit>
void for_each_field(Greeting& greeting, Visit visit) {
  visit(greeting.queue_pair);
  visit(greeting.first_packet);
  visit(greeting.lid);
  visit(greeting.gid_kind);
  std::ranges::for_each(greeting.gid, visit);
  visit(greeting.needs_grh);
  visit(greeting.mtu);
  visit(greeting.read_depth);
  visit(greeting.max_message);
  visit(greeting.flush_word.base);
  visit(greeting.flush_word.key);
}

}  // namespace

std::string encode(Greeting greeting) {
  base::Writer writer;
  for_each_field(greeting, [&](auto field) { writer.number(static_cast<std::uint64_t>(field)); });
  return writer.take();
}

Greeting decode(std::string_view message) {
  base::Reader reader(message);
  Greeting greeting;
  for_each_field(greeting, [&]<class T>(T& field) { field = static_cast<T>(reader.number()); });
  return greeting;
}

}  // namespace farside::fabric::verbs
