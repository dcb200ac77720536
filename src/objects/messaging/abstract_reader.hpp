#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "farside/error.hpp"
#include "farside/region.hpp"
#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"

namespace farside::detail {

[[noreturn, gnu::noinline]] inline void throw_too_small(const Object& ring, std::size_t size,
                                                        std::size_t room) {
  throw RangeError(
      fmt::format("the next message of \"{}\" has {} bytes and the buffer only {}; receive it into "
                  "a larger one",
                  ring.name(), size, room));
}

/// Runs the specification in place of one call of a ring's reader. The specification has no memory
/// to peek at, so `peek` returns a copy. Taking the message overwrites that copy, as the writer of
/// a real ring may. Each method gives nothing if the call finds no message.
class AbstractReader {
 public:
  /// How much private memory it needs for messages of up to `bytes`.
  static std::size_t words_for(std::size_t bytes) { return 2 + bytes / sizeof(Word); }

  [[gnu::cold]] AbstractReader(const Call& call, const Buffer<Word>& memory)
      : call_(call),
        copied_words_(memory.local(0)),
        copy_(memory.local_span().subspan(1, memory.size() - 1)) {}

  [[nodiscard, gnu::cold]] std::optional<std::vector<std::byte>> take() const {
    const auto message = perform(~Word{0});
    if (!message) return std::nullopt;
    overwrite_copy();
    return std::vector(message->begin(), message->end());
  }

  [[nodiscard, gnu::cold]] std::optional<std::size_t> take(std::span<std::byte> into) const {
    const auto message = perform(into.size());
    if (!message) return std::nullopt;
    if (message->size() > into.size())
      throw_too_small(call_.object(), message->size(), into.size());
    overwrite_copy();
    std::ranges::copy(*message, into.begin());
    return message->size();
  }

  [[nodiscard, gnu::cold]] std::optional<LocalSpan<std::byte>> peek() const {
    const auto message = perform(0);
    if (!message) return std::nullopt;
    std::vector<Word> words(words_for(message->size()) - 1);
    std::ranges::copy(*message, std::as_writable_bytes(std::span(words)).begin());
    copy_.store(words);
    copied_words_.store(words.size());
    return copy_.bytes().subspan(0, message->size());
  }

 private:
  [[nodiscard, gnu::cold]] std::optional<std::span<const std::byte>> perform(Word room) const {
    const std::optional<Word> message = spec::perform(call_, spec::ring_buffer(), {room}).result;
    if (!message) return std::nullopt;
    call_.returns(spec::bytes_for(*message).size());
    return spec::bytes_for(*message);
  }

  void overwrite_copy() const {
    const Word words = copied_words_.load();
    for (std::size_t index = 0; index < words; ++index) copy_[index].store(~copy_[index].load());
    if (words != 0) copied_words_.store(0);
  }

  const Call& call_;
  Local<Word> copied_words_;
  LocalSpan<Word> copy_;
};

}  // namespace farside::detail
