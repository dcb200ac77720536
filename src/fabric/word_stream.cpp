#include "fabric/word_stream.hpp"

#include <algorithm>
#include <cstdint>

#include "base/words.hpp"

namespace farside::fabric {
namespace {

/// The bytes of `range` on either side of `cut` that lie in the same word as the byte at `cut`.
/// None if the cut divides no word.
struct Split {
  Split(std::span<const std::byte> range, std::size_t cut) {
    const std::size_t offset =
        (reinterpret_cast<std::uintptr_t>(range.data()) + cut) % sizeof(Word);
    if (offset == 0 || cut == range.size()) return;
    before = std::min(cut, offset);
    after = std::min(range.size() - cut, sizeof(Word) - offset);
  }

  std::size_t before = 0;
  std::size_t after = 0;
};

}  // namespace

void WordReader::read(std::byte* to, std::size_t size) {
  const std::size_t from_held = std::min(size, held_);
  to = std::copy_n(split_word_.end() - held_, from_held, to);
  held_ -= from_held;
  size -= from_held;
  if (size == 0) return;

  const Split split(unread_, size);
  const std::size_t whole = size - split.before;
  base::copy_words(to, unread_.data(), whole, base::Shared::kSource);
  if (split.after != 0) {
    std::byte* word = split_word_.data() + sizeof(Word) - split.before - split.after;
    base::copy_words(word, &unread_[whole], split.before + split.after, base::Shared::kSource);
    std::copy_n(word, split.before, to + whole);
    held_ = split.after;
  }
  unread_ = unread_.subspan(size + split.after);
}

void WordWriter::write(const std::byte* from, std::size_t size) {
  const auto store = [this](const std::byte* bytes, std::size_t count) {
    base::copy_words(unwritten_.data(), bytes, count, base::Shared::kDestination);
    unwritten_ = unwritten_.subspan(count);
  };
  if (held_ != 0) {
    const std::size_t missing = Split(unwritten_, held_).after;
    const std::size_t added = std::min(size, missing);
    std::copy_n(from, added, split_word_.begin() + held_);
    held_ += added;
    if (added != missing) return;
    store(split_word_.data(), held_);
    from += added;
    size -= added;
  }
  held_ = Split(unwritten_, size).before;
  store(from, size - held_);
  std::copy_n(from + size - held_, held_, split_word_.begin());
}

}  // namespace farside::fabric
