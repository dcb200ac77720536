#pragma once

// The methods of Versioned. Its header includes this one.

#include <span>
#include <string>

#include "farside/objects/detail/arguments.hpp"
#include "farside/objects/detail/words.hpp"
#include "farside/objects/versioned.hpp"

namespace farside {

template <Plain T>
Versioned<T>::Versioned(Node& node, std::string_view name, const VersionedOptions& options,
                        Where where)
    : object_(node, name,
              "Versioned<" + type_name<T>() + ">(home=" + std::to_string(options.home) + ")",
              options.participants, where),
      records_(object_, 1, sizeof(T), {detail::checked_participant(object_, "home", options.home)},
               where),
      record_(records_.on(options.home, 0)) {}

template <Plain T>
auto Versioned<T>::try_read(Where where) const -> std::optional<Snapshot> {
  const Call call(object_, "try_read", where);
  detail::Storage<T> value;
  const std::optional<Word> version = call.is_abstract() ? detail::abstract_read(call, value.bytes)
                                                         : records_.try_read(record_, value.bytes);
  if (!version) return std::nullopt;
  call.returns(detail::first_word(value));
  return Snapshot{value.value(), *version};
}

template <Plain T>
auto Versioned<T>::read(Where where) const -> Snapshot {
  const Call call(object_, "read", where);
  detail::Storage<T> value;
  const Word version = call.is_abstract() ? detail::abstract_read(call, value.bytes).value()
                                          : records_.read(record_, value.bytes);
  call.returns(detail::first_word(value));
  return {value.value(), version};
}

template <Plain T>
template <std::invocable<T&> Change>
auto Versioned<T>::update(Change change, Where where) -> Snapshot {
  const Call call(object_, "update", where);
  T value = detail::Storage<T>{}.value();
  const auto bytes = std::as_writable_bytes(std::span(&value, 1));
  auto change_value = [&] { change(value); };
  const detail::FunctionRef<void> erased(change_value);
  const Word version = call.is_abstract() ? records_.abstract_update(bytes, erased, where)
                                          : records_.update(record_, bytes, erased);
  call.returns(detail::first_word(value));
  return {value, version};
}

template <Plain T>
Word Versioned<T>::write(const T& value, Where where) {
  const Call call(object_, "write", where, {detail::first_word(value)});
  if (call.is_abstract()) return records_.abstract_write(call, {spec::encode(value)});
  T next = detail::Storage<T>{}.value();
  auto assign = [&] { next = value; };
  return call.returns(records_.update(record_, std::as_writable_bytes(std::span(&next, 1)),
                                      detail::FunctionRef<void>(assign)));
}

template <Plain T>
bool Versioned<T>::write_if(Word version, const T& value, Where where) {
  const Call call(object_, "write_if", where, {version, detail::first_word(value)});
  if (call.is_abstract()) return records_.abstract_write(call, {version, spec::encode(value)}) != 0;
  return call.returns(records_.write_if(record_, version, std::as_bytes(std::span(&value, 1))));
}

}  // namespace farside
