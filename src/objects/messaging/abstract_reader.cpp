#include "objects/messaging/abstract_reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "farside/error.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside::detail {

void throw_too_small(const Object& ring, std::size_t size, std::size_t room) {
  throw RangeError(
      fmt::format("the next message of \"{}\" has {} bytes and the buffer only {}; receive it into "
                  "a larger one",
                  ring.name(), size, room));
}

AbstractReader::AbstractReader(const Call& call, const Buffer<Word>& memory)
    : call_(call),
      lent_(memory.local(0)),
      copy_(memory.local_span().subspan(1, memory.size() - 1)) {}

std::optional<std::span<const std::byte>> AbstractReader::perform(Word room) const {
  const std::optional<Word> message = spec::perform(call_, spec::ring_buffer(), {room}).result;
  if (!message) return std::nullopt;
  call_.returns(spec::bytes_for(*message).size());
  return spec::bytes_for(*message);
}

std::optional<std::vector<std::byte>> AbstractReader::take() const {
  const auto message = perform(~Word{0});
  if (!message) return std::nullopt;
  spoil_copy();
  return std::vector(message->begin(), message->end());
}

std::optional<std::size_t> AbstractReader::take(std::span<std::byte> into) const {
  const auto message = perform(into.size());
  if (!message) return std::nullopt;
  if (message->size() > into.size()) throw_too_small(call_.object(), message->size(), into.size());
  spoil_copy();
  std::ranges::copy(*message, into.begin());
  return message->size();
}

std::optional<LocalSpan<std::byte>> AbstractReader::peek() const {
  const auto message = perform(0);
  if (!message) return std::nullopt;
  std::vector<Word> words(words_for(message->size()) - 1);
  std::ranges::copy(*message, std::as_writable_bytes(std::span(words)).begin());
  copy_.store(words);
  lent_.store(words.size());
  return copy_.bytes().subspan(0, message->size());
}

void AbstractReader::spoil_copy() const {
  const Word words = lent_.load();
  for (std::size_t index = 0; index < words; ++index) copy_[index].store(~copy_[index].load());
  if (words != 0) lent_.store(0);
}

}  // namespace farside::detail
