#pragma once

#include <optional>
#include <span>
#include <vector>

#include "farside/object.hpp"
#include "farside/region.hpp"

namespace farside::detail {

[[noreturn]] void throw_too_small(const Object& ring, std::size_t size, std::size_t room);

/// Hands one call of a ring's reader over to the specification. That has no memory to peek at, so
/// this lends a copy, and spoils it when the message is taken.
class AbstractReader {
 public:
  /// How much private memory it needs for messages of up to `bytes`.
  static std::size_t words_for(std::size_t bytes) { return 2 + bytes / sizeof(Word); }

  [[gnu::cold]] AbstractReader(const Call& call, const Buffer<Word>& memory);

  // Each gives nothing if the call finds no message.
  [[nodiscard]] std::optional<std::vector<std::byte>> take() const;
  [[nodiscard]] std::optional<std::size_t> take(std::span<std::byte> into) const;
  [[nodiscard]] std::optional<LocalSpan<std::byte>> peek() const;

 private:
  [[nodiscard]] std::optional<std::span<const std::byte>> perform(Word room) const;
  void spoil_copy() const;

  const Call& call_;
  Local<Word> lent_;  ///< How many words of the copy.
  LocalSpan<Word> copy_;
};

}  // namespace farside::detail
