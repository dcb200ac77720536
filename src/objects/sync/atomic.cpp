#include "farside/objects/atomic.hpp"

#include <fmt/core.h>

#include "farside/objects/detail/arguments.hpp"
#include "farside/objects/detail/words.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {

Atomic::Atomic(Node& node, std::string_view name, const AtomicOptions& options, Where where)
    : object_(node, name, fmt::format("Atomic(home={})", options.home), options.participants,
              where),
      memory_(object_, "word", 1,
              {.hosts = {detail::checked_participant(object_, "home", options.home)}}, where),
      word_(memory_.on(options.home)) {}

Word Atomic::load(Where where) const {
  Call call(object_, "load", where);
  if (call.is_abstract()) return spec::perform(call, spec::atomic()).value();
  return call.returns(detail::atomic_load(object_.node(), word_));
}

void Atomic::store(Word value, Where where) {
  const Call call(object_, "store", where, {value});
  if (call.is_abstract()) return void(spec::perform(call, spec::atomic()));
  detail::atomic_exchange(object_.node(), word_, value);
}

Word Atomic::exchange(Word value, Where where) {
  Call call(object_, "exchange", where, {value});
  if (call.is_abstract()) return spec::perform(call, spec::atomic()).value();
  return call.returns(detail::atomic_exchange(object_.node(), word_, value));
}

Word Atomic::fetch_add(Word n, Where where) {
  Call call(object_, "fetch_add", where, {n});
  if (call.is_abstract()) return spec::perform(call, spec::atomic()).value();
  return call.returns(object_.node().fetch_add(word_, n));
}

Word Atomic::compare_swap(Word expected, Word desired, Where where) {
  Call call(object_, "compare_swap", where, {expected, desired});
  if (call.is_abstract()) return spec::perform(call, spec::atomic()).value();
  return call.returns(object_.node().compare_swap(word_, expected, desired));
}

}  // namespace farside
