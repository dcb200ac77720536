#pragma once

#include <array>
#include <concepts>
#include <optional>
#include <string>
#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/records.hpp"
#include "farside/objects/detail/roles.hpp"
#include "farside/objects/detail/value.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside {

struct VersionedOptions {
  /// The participant that holds the record.
  Rank home = 0;
  /// None means every node.
  Ranks participants = {};
};

/// A record of any size on one node, at first all zero bytes, that any thread of any participant
/// may read and update. Each call takes effect at one instant before it returns. Readers write
/// nothing and delay nobody; updates take turns in order of arrival.
template <Plain T>
class Versioned {
 public:
  struct Snapshot {
    T value;
    Word version;  ///< How many updates led to it.
  };

  Versioned(Node& node, std::string_view name, const VersionedOptions& options = {},
            Where where = Where::current())
      : object_(node, name,
                "Versioned<" + type_name<T>() + ">(home=" + std::to_string(options.home) + ")",
                options.participants, where),
        records_(object_, 1, sizeof(T), {detail::participant(object_, "home", options.home)},
                 where),
        record_(records_.on(options.home, 0)) {}

  [[nodiscard]] Rank home() const { return record_.image.rank(); }

  /// One get. It yields nothing if an update was landing meanwhile.
  [[nodiscard]] std::optional<Snapshot> try_read(Where where = Where::current()) const {
    Call call(object_, "try_read", where);
    if (call.is_abstract()) return specified_snapshot(call);
    detail::Storage<T> value;
    const std::optional<Word> version = records_.try_read(record_, value.bytes);
    if (!version) return std::nullopt;
    call.returns(detail::first_word(value.value()));
    return Snapshot{value.value(), *version};
  }

  /// Tries until it succeeds. Throws PeerError if it has to wait and a participant has failed.
  [[nodiscard]] Snapshot read(Where where = Where::current()) const {
    Call call(object_, "read", where);
    if (call.is_abstract()) return specified_snapshot(call).value();
    detail::Storage<T> value;
    const Word version = records_.read(record_, value.bytes);
    call.returns(detail::first_word(value.value()));
    return {value.value(), version};
  }

  // The rest throw PeerError if a participant has failed.

  /// Calls `change` once on the newest value, while other updates wait, and returns the result. If
  /// it throws, the version advances and the value stays.
  template <std::invocable<T&> Change>
  Snapshot update(Change change, Where where = Where::current()) {
    Call call(object_, "update", where);
    const Snapshot result = call.is_abstract() ? specified_update(change, where) : apply(change);
    call.returns(detail::first_word(result.value));
    return result;
  }

  /// Returns the new version.
  Word write(const T& value, Where where = Where::current()) {
    Call call(object_, "write", where, {detail::first_word(value)});
    if (call.is_abstract()) return specified_write(call, {spec::encode(value)});
    return call.returns(apply([&](T& old) { old = value; }).version);
  }

  /// Writes only if the record is still at `version`, and says whether it did.
  [[nodiscard]] bool write_if(Word version, const T& value, Where where = Where::current()) {
    Call call(object_, "write_if", where, {version, detail::first_word(value)});
    if (call.is_abstract()) return specified_write(call, {version, spec::encode(value)}) != 0;
    return call.returns(records_.write_if(record_, version, std::as_bytes(std::span(&value, 1))));
  }

 private:
  template <class Change>
  Snapshot apply(Change&& change) {
    T value = detail::Storage<T>{}.value();
    auto on_value = [&] { change(value); };
    const Word version = records_.update(record_, std::as_writable_bytes(std::span(&value, 1)),
                                         detail::FunctionRef<void>(on_value));
    return {value, version};
  }

  // What the methods do when the checker runs the specification in their place.

  static std::optional<Snapshot> specified_snapshot(const Call& call) {
    const auto found = spec::perform(call, spec::versioned()).value_if_any<std::array<Word, 2>>();
    if (!found) return std::nullopt;
    const Snapshot snapshot = {spec::decode<T>((*found)[0]), (*found)[1]};
    call.returns(detail::first_word(snapshot.value));
    return snapshot;
  }

  Word specified_write(const Call& call, std::initializer_list<Word> arguments) {
    records_.check_may_update();
    return spec::perform(call, spec::versioned(), arguments).value();
  }

  /// Two events, with `change` between them.
  template <class Change>
  [[gnu::cold]] Snapshot specified_update(Change& change, Where where) {
    records_.check_may_update();
    const Snapshot old = specified_snapshot(Call(object_, "begin_update", where)).value();
    const auto end_with = [&](const T& value) {
      const Call end(object_, "end_update", where, {old.version, detail::first_word(value)});
      return Snapshot{value, specified_write(end, {old.version, spec::encode(value)})};
    };
    T value = old.value;
    auto on_value = [&] { change(value); };
    try {
      records_.run_change(detail::FunctionRef<void>(on_value));
    } catch (...) {
      object_.node().without_throwing([&] { end_with(old.value); });
      throw;
    }
    return end_with(value);
  }

  Object object_;
  detail::Records records_;
  detail::Records::Record record_;
};

}  // namespace farside
