#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

#include "chain/source/script.hpp"

namespace farside::chain::script {

/// The generator's random choices. It uses no standard distribution, since those differ by library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : random_(seed) {}

  Word below(Word limit) { return random_() % limit; }
  bool one_in(Word times) { return below(times) == 0; }
  Word pick(std::initializer_list<Word> choices) { return choices.begin()[below(choices.size())]; }

  /// Few enough to be equal often, and close to carries.
  Word edge() {
    if (one_in(2)) return below(3);
    const Word power = Word{1} << pick({8, 16, 24, 32, 48, 56, 63});
    return pick({power, power - 1, power + 1, ~Word{0}, random_()});
  }

  Data noise(std::size_t size) {
    Data bytes(size);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random_());
    return bytes;
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace farside::chain::script
