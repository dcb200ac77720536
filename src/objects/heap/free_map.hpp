#pragma once

#include <optional>

#include "farside/region.hpp"

namespace farside::heaps {

/// Which granules of one host are taken, a bit each, changed by remote atomics only. Neighbouring
/// free granules are one run, whoever freed them. Cheap to copy, and used by one thread.
class FreeMap {
 public:
  /// Results that nobody reads land in `discard`.
  FreeMap(Node& node, RemoteSpan<Word> bits, std::size_t granules, Local<Word> discard)
      : node_(node), bits_(bits), granules_(granules), discard_(discard) {}

  /// Takes `count` granules in a row, and returns the first. It looks from the word `cursor` on,
  /// and then before it.
  [[nodiscard]] std::optional<std::size_t> take(std::size_t count, std::size_t cursor) const;

  /// Every node can take them once this returns.
  void give_back(std::size_t start, std::size_t end) const;

  [[nodiscard]] std::size_t count_free() const;

 private:
  class Window;

  [[nodiscard]] std::optional<std::size_t> take_between(std::size_t count, std::size_t from,
                                                        std::size_t limit) const;
  [[nodiscard]] bool claim(std::size_t start, std::size_t end, const Window& seen) const;

  Node& node_;
  RemoteSpan<Word> bits_;
  std::size_t granules_;
  Local<Word> discard_;
};

}  // namespace farside::heaps
