// The words of a put or a get take effect in any order, so each word says which version it is of. A
// record's image is its version, and then a word for every four bytes of the value, tagged with the
// low half of the version. An image is whole if all its tags agree.
//
// Updates take turns by ticket, and the version is the ticket being served. So the get that ends
// the wait also fetches the old value, and the put of the new one also ends the turn.

#include "farside/objects/detail/versioned_records.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "farside/error.hpp"
#include "farside/objects/detail/failures.hpp"
#include "farside/objects/detail/words.hpp"
#include "farside/spec/library.hpp"

namespace farside::detail {
namespace {

using Half = std::uint32_t;
constexpr int kHalfBits = 32;

Half tag_of(Word word) { return static_cast<Half>(word); }

void encode(std::span<Word> image, Word version, std::span<const std::byte> value) {
  image[0] = version;
  for (Word& word : image.subspan(1)) {
    Half half = 0;
    const std::size_t size = std::min(sizeof(Half), value.size());
    std::memcpy(&half, value.data(), size);
    word = Word{half} << kHalfBits | tag_of(version);
    value = value.subspan(size);
  }
}

void decode(std::span<const Word> image, std::span<std::byte> value) {
  for (const Word word : image.subspan(1)) {
    const auto half = static_cast<Half>(word >> kHalfBits);
    const std::size_t size = std::min(sizeof(Half), value.size());
    std::memcpy(value.data(), &half, size);
    value = value.subspan(size);
  }
}

}  // namespace

VersionedRecords::VersionedRecords(const Object& object, std::size_t count, std::size_t value_bytes,
                                   const Ranks& hosts, Where where)
    : object_(object),
      image_words_(1 + (value_bytes + sizeof(Half) - 1) / sizeof(Half)),
      tickets_(object, "tickets", count, {.hosts = hosts}, where),
      images_(object, "images", count * image_words_, {.hosts = hosts}, where),
      states_(object.node()) {}

VersionedRecords::Record VersionedRecords::on(Rank host, std::size_t index) const {
  return {tickets_.on(host, index),
          images_.span_on(host).subspan(index * image_words_, image_words_)};
}

std::optional<Word> VersionedRecords::try_read(const Record& record, Bytes value) const {
  const std::optional<Word> version = fetch(record);
  if (version) decode(my_image(), value);
  return version;
}

Word VersionedRecords::read(const Record& record, Bytes value) const {
  await_version(record, 0);
  decode(my_image(), value);
  return my_image()[0];
}

Word VersionedRecords::update(const Record& record, Bytes value, FunctionRef<void> change) {
  check_may_update();
  const Word ticket = object_.node().fetch_add(record.next_ticket, 1);
  await_turn(record, ticket);
  decode(my_image(), value);

  try {
    run_change(change);
  } catch (...) {
    decode(my_image(), value);  // still the old value, even if `change` has read it again
    object_.node().without_throwing([&] { publish(record, ticket + 1, value); });
    throw;
  }
  publish(record, ticket + 1, value);
  return ticket + 1;
}

bool VersionedRecords::write_if(const Record& record, Word version,
                                std::span<const std::byte> value) {
  check_may_update();
  const Word ticket = object_.node().compare_swap(record.next_ticket, version, version + 1);
  if (ticket < version) return false;
  if (ticket > version) {
    await_version(record, version + 1);  // or a later read could still find `version`
    return false;
  }
  await_turn(record, ticket);  // or this put interleaves with one that is still landing
  publish(record, ticket + 1, value);
  return true;
}

std::span<Word> VersionedRecords::my_image() const {
  std::vector<Word>& image = states_.mine().image;
  image.resize(image_words_);
  return image;
}

/// Gets the record into this thread's image, and returns its version if it is whole.
std::optional<Word> VersionedRecords::fetch(const Record& record) const {
  const std::span<Word> image = my_image();
  object_.node().read(image, record.image);
  const auto agrees = [tag = tag_of(image[0])](Word word) { return tag_of(word) == tag; };
  return std::ranges::all_of(image, agrees) ? std::optional(image[0]) : std::nullopt;
}

void VersionedRecords::await_version(const Record& record, Word least, Where where) const {
  static_cast<void>(my_image());  // allocates now, since an attempt that fails may change nothing
  object_.node().await_write([&] { return fetch(record) >= least; }, object_.participants(), where);
}

/// A ticket cannot be given back, so later tickets would wait for ever for a thread that gives up.
void VersionedRecords::await_turn(const Record& record, Word ticket, Where where) const try {
  await_version(record, ticket, where);
} catch (...) {
  abandon_call(object_);
  throw;
}

/// Throws if this thread is inside `run_change`, or if a participant has failed.
void VersionedRecords::check_may_update() const {
  if (states_.mine().is_changing) {
    throw UsageError(
        fmt::format("this thread is inside an update of \"{}\" and would wait for itself; change "
                    "the value that the update was given instead",
                    object_.name()));
  }
  object_.node().check_alive(object_.participants());  // a failed one may hold a ticket
}

void VersionedRecords::run_change(FunctionRef<void> change) {
  bool& is_changing = states_.mine().is_changing;
  is_changing = true;
  try {
    change();
  } catch (...) {
    is_changing = false;
    throw;
  }
  is_changing = false;
}

void VersionedRecords::publish(const Record& record, Word version,
                               std::span<const std::byte> value) {
  Node& node = object_.node();
  const std::span<Word> image = my_image();
  encode(image, version, value);
  node.put(record.image, image);
  node.global_fence(record.image.rank());  // or a read after the return finds the old value
}

std::optional<Word> abstract_read(const Call& call, std::span<std::byte> value) {
  const auto found = spec::perform(call, spec::versioned()).value_if_any<std::array<Word, 2>>();
  if (!found) return std::nullopt;
  spec::decode_bytes((*found)[0], value);
  call.returns(first_word_of_bytes(value));
  return (*found)[1];
}

Word VersionedRecords::abstract_write(const Call& call, std::initializer_list<Word> arguments) {
  check_may_update();
  return spec::perform(call, spec::versioned(), arguments).value();
}

/// The specification has two events for an update, with `change` between them.
Word VersionedRecords::abstract_update(Bytes value, FunctionRef<void> change, Where where) {
  check_may_update();
  const Word version = abstract_read(Call(object_, "begin_update", where), value).value();
  const Word old = spec::encode_bytes(value);
  const auto end = [&] {
    return abstract_write(Call(object_, "end_update", where, {version, first_word_of_bytes(value)}),
                          {version, spec::encode_bytes(value)});
  };
  try {
    run_change(change);
  } catch (...) {
    spec::decode_bytes(old, value);
    object_.node().without_throwing(end);
    throw;
  }
  return end();
}

}  // namespace farside::detail
