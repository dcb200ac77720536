// The emulator against the real CPU, and the log of its memory.

#include <immintrin.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <iomanip>
#include <map>
#include <random>
#include <sstream>
#include <unordered_map>

#include "check/checks.hpp"
#include "support/seeds.hpp"
#include "x86/memory.hpp"

namespace farside::testing {
namespace {

/// Gives a computation its inputs, and hashes its results.
class Trial {
 public:
  explicit Trial(Word seed) : random_(seed) {}

  /// Of any magnitude and either sign.
  template <class T = Word>
  T any() {
    const Word bits = random_();
    const Word magnitude = random_() >> (bits % 4 == 0 ? 0 : bits / 4 % 64);
    return static_cast<T>(bits >> 63 == 0 ? magnitude : ~magnitude);
  }

  Word below(Word limit) { return random_() % limit; }

  template <class... T>
  void add(T... results) {
    (mix(static_cast<Word>(results)), ...);
  }

  void add_bytes(const void* start, std::size_t size) {
    mix(std::hash<std::string_view>()({static_cast<const char*>(start), size}));
  }

  void add_text(std::string_view text) { add_bytes(text.data(), text.size()); }

  template <class T>
  void add_reals(std::initializer_list<T> results) {
    // The rest of a long double is padding.
    for (const T& result : results) add_bytes(&result, std::min<std::size_t>(sizeof result, 10));
  }

  [[nodiscard]] Word hash() const { return hash_; }

 private:
  void mix(Word value) { hash_ = std::rotl(hash_ ^ value, 23) * 0x9e37'79b9'7f4a'7c15; }

  std::mt19937_64 random_;
  Word hash_ = 0;
};

using Computation = void (*)(Trial&);

/// Both sides run this one copy of the code.
[[gnu::noinline]] Word hash_of(Computation computation, Word seed) {
  Trial trial(seed);
  const volatile Computation opaque = computation;
  for (int round = 0; round < 50; ++round) opaque(trial);
  return trial.hash();
}

void expect_as_native(Computation computation) {
  for (Word seed = 0; seed < seeds(3); ++seed) {
    EXPECT_EQ(values(1, [=](Node&) { observe("v", hash_of(computation, seed)); }),
              Values({hash_of(computation, seed)}))
        << "seed " << seed;
  }
}

/// For instructions that the emulator may refuse, but must not get wrong.
void expect_as_native_or_refused(Computation computation) {
  const CheckReport report = check({.nodes = 1}, [=](Node&) { hash_of(computation, 0); });
  if (report.verdict != Verdict::kIncomplete) return expect_as_native(computation);
  EXPECT_THAT(report.cut_short, HasSubstr("cannot model the instruction"));
}

template <class T>
void integers(Trial& trial) {
  using Unsigned = std::make_unsigned_t<T>;
  const T a = trial.any<T>();
  const T b = trial.any<T>();
  T result = 0;
  const auto add_with_result = [&](bool overflows) { trial.add(overflows, result); };
  add_with_result(__builtin_add_overflow(a, b, &result));
  add_with_result(__builtin_sub_overflow(a, b, &result));
  add_with_result(__builtin_mul_overflow(a, b, &result));
  trial.add(a & b, a | b, a ^ b, ~a, a < b, a <= b, a == b, std::min(a, b), a / 7, a % 10);
  if (b != 0 && b != static_cast<T>(-1)) trial.add(a / b, a % b);

  const auto bits = static_cast<Unsigned>(a);
  const auto count = static_cast<int>(trial.below(8 * sizeof(T)));
  trial.add(a >> count, static_cast<Unsigned>(bits << count), std::rotl(bits, count),
            std::rotr(bits, count), std::popcount(bits), std::countl_zero(bits),
            std::countr_zero(bits), __builtin_bswap64(bits));
}

TEST(Emulation, IntegersOfEveryWidth) {
  for (const Computation each :
       {integers<std::int8_t>, integers<std::uint8_t>, integers<std::int16_t>,
        integers<std::uint16_t>, integers<std::int32_t>, integers<std::uint32_t>,
        integers<std::int64_t>, integers<std::uint64_t>}) {
    expect_as_native(each);
  }
}

TEST(Emulation, IntegersOf128Bits) {
  expect_as_native([](Trial& trial) {
    __extension__ using Wide = unsigned __int128;
    __extension__ using Signed = __int128;
    const Wide a = Wide{trial.any()} * trial.any();
    const Wide b = Wide{trial.any()} << trial.below(64) | 2;
    const Word count = trial.below(128);
    for (const Wide result : {a + b, a - b, a * b, a / b, a % b, a << count, a >> count,
                              static_cast<Wide>(static_cast<Signed>(a) / static_cast<Signed>(b)),
                              static_cast<Wide>(static_cast<Signed>(a) >> count)}) {
      trial.add(result, result >> 64, result < a);
    }
  });
}

/// In assembly, since the language leaves the cases that trap undefined.
Body divides(std::int64_t dividend, std::int64_t divisor) {
  return [=](Node&) {
    std::int64_t quotient = dividend;
    asm volatile("cqto; idivq %1" : "+a"(quotient) : "c"(divisor) : "rdx", "cc");
    observe("v", static_cast<Word>(quotient));
  };
}

TEST(Emulation, ADivisionTrapsAsItWould) {
  constexpr std::int64_t kLeast = std::numeric_limits<std::int64_t>::min();
  EXPECT_EQ(values(1, divides(kLeast + 1, -1)), Values({~Word{0} >> 1}));
  for (const Body& body : {divides(1, 0), divides(kLeast, -1)}) {
    const Violation found = check({.nodes = 1}, body).violation.value_or(Violation());
    EXPECT_EQ(found.kind, Kind::kCrash);
    EXPECT_THAT(found.message, HasSubstr("SIGFPE"));
  }
}

template <class T>
void reals(Trial& trial) {
  const T a = static_cast<T>(trial.any<std::int32_t>()) / 1024;
  const T b = static_cast<T>(trial.any()) + 1;
  trial.add_reals<T>({a + b, a - b, a * b, a / b, -a, std::abs(a), std::max(a, b), a / (b - b),
                      static_cast<T>(static_cast<float>(a / b))});
  trial.add(a < b, a == b, static_cast<std::int64_t>(a), std::isnan(std::sqrt(a)), std::lround(a));
  trial.add_reals<T>({std::sqrt(b), std::sin(a), std::cos(b), std::tan(a), std::exp(a / b),
                      std::log(b), std::pow(b, static_cast<T>(0.3)), std::atan2(a, b),
                      std::fmod(a, b), std::floor(a), std::cbrt(a)});
  // For a long double, the C library changes the rounding mode, which the checker refuses.
  if (sizeof(T) <= sizeof(double)) trial.add_reals<T>({std::fma(a, b, a)});
}

TEST(Emulation, FloatsAndDoubles) {
  expect_as_native(reals<float>);
  expect_as_native(reals<double>);
}

TEST(Emulation, LongDoubles) { expect_as_native(reals<long double>); }

[[gnu::always_inline]] inline void loops(Trial& trial) {
  constexpr std::size_t kMost = 100;
  std::array<std::uint8_t, kMost> bytes = {};
  std::array<std::uint32_t, kMost> numbers = {};
  std::array<float, kMost> floats = {};
  const std::size_t size = trial.below(kMost);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = trial.any<std::uint8_t>();
  for (std::size_t i = 0; i < size; ++i) numbers[i] = bytes[i] * 2'654'435'761U >> 7;
  for (std::size_t i = 0; i < size; ++i) floats[i] = static_cast<float>(bytes[i]) * 0.3F + 1;
  std::uint32_t sum = 0;
  std::uint32_t most = 0;
  for (std::size_t i = 0; i < size; ++i) sum += numbers[i], most = std::max(most, numbers[i]);
  trial.add(sum, most);
  trial.add_bytes(floats.data(), sizeof floats);
}

TEST(Emulation, VectorisedLoops) { expect_as_native(loops); }

[[gnu::target("avx2")]] void with_avx2(Trial& trial) {
  loops(trial);
  std::array<int, 16> table = {};
  for (int& entry : table) entry = trial.any<int>();
  const __m256i a = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(&table[trial.below(8)]));
  const __m256i b = _mm256_permutevar8x32_epi32(a, a);
  const __m256i mixed = _mm256_shuffle_epi8(_mm256_mullo_epi32(a, b), b);
  trial.add(_mm256_movemask_epi8(mixed), _mm256_extract_epi64(mixed, 3));
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(&table[3]), _mm256_add_epi32(a, mixed));
  trial.add_bytes(table.data(), sizeof table);
}

[[gnu::target("avx2")]] void moves_under_a_mask(Trial& trial) {
  std::array<int, 16> table = {};
  for (int& entry : table) entry = trial.any<int>();
  const __m256i mask = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(table.data()));
  _mm256_maskstore_epi32(&table[3], mask, _mm256_maskload_epi32(&table[8], mask));
  trial.add_bytes(table.data(), sizeof table);
}

[[gnu::target("avx2")]] void gathers(Trial& trial) {
  std::array<int, 8> table = {};
  for (int& entry : table) entry = trial.any<int>();
  const __m256i all = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(table.data()));
  const __m256i picked = _mm256_i32gather_epi32(table.data(), _mm256_srli_epi32(all, 29), 4);
  trial.add_bytes(&picked, sizeof picked);
}

TEST(Emulation, Avx2) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "this CPU has no AVX2";
  expect_as_native(with_avx2);
  expect_as_native_or_refused(moves_under_a_mask);
  expect_as_native_or_refused(gathers);
}

/// Two places in a block without a zero byte, each with room for `size` bytes. They may overlap.
struct Places {
  explicit Places(Trial& trial)
      : size(trial.below(Word{2} << trial.below(14))), block(2 * size + 128, ' ') {
    for (std::size_t i = 0; i < block.size(); ++i) block[i] = static_cast<char>(1 + i % 251);
    first = &block[trial.below(64)];
    second = &block[trial.below(size + 64)];
  }

  std::size_t size;
  std::string block;
  char* first;
  char* second;
};

TEST(Emulation, CopiesAndSearchesAtAnySizeAndAlignment) {
  expect_as_native([](Trial& trial) {
    const Places at(trial);
    std::string copy(at.size + 64, '.');
    char* const target = &copy[trial.below(64)];
    std::memcpy(target, at.first, at.size);
    trial.add(std::memcmp(target, at.first, at.size) == 0);
    target[trial.below(at.size + 1)] = '\0';
    trial.add(std::memcmp(target, at.first, at.size) < 0, std::strlen(target),
              std::strcmp(target, at.first) < 0, std::string_view(at.first, at.size).find('z'));
    trial.add_text(copy);
    std::memmove(at.second, at.first, at.size);
    trial.add_text(at.block);
    std::memset(at.first, trial.any<std::uint8_t>(), at.size);
    trial.add_text(at.block);
  });
}

TEST(Emulation, RepeatedStringInstructions) {
  expect_as_native([](Trial& trial) {
    const Places at(trial);
    char* to = at.second;
    const char* from = at.first;
    std::size_t left = at.size;
    asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(left) : : "memory");
    trial.add(to - at.second, from - at.first, left);
    trial.add_text(at.block);

    to = at.first;
    left = at.size / sizeof(Word);
    asm volatile("rep stosq" : "+D"(to), "+c"(left) : "a"(trial.any()) : "memory");
    trial.add(to - at.first, left);
    trial.add_text(at.block);
  });
}

TEST(Emulation, ChangesOfModeAreRightOrRefused) {
  expect_as_native_or_refused([](Trial& trial) {
    const Places at(trial);
    char* to = at.second + at.size;
    const char* from = at.first + at.size;
    std::size_t left = at.size;
    asm volatile("std; rep movsb; cld" : "+D"(to), "+S"(from), "+c"(left) : : "memory");
    trial.add_text(at.block);
  });
  expect_as_native_or_refused([](Trial& trial) {
    const volatile auto dividend = static_cast<double>(trial.any());
    std::fesetround(FE_UPWARD);
    const volatile double third = dividend / 3;
    std::fesetround(FE_TONEAREST);
    trial.add_reals<double>({third});
  });
}

TEST(Emulation, FormattingAndParsing) {
  expect_as_native([](Trial& trial) {
    const double real = static_cast<double>(trial.any<std::int64_t>()) / 977;
    std::array<char, 200> text = {};
    trial.add(std::snprintf(text.data(), text.size(), "%.17g %+9d %#lx %Le %s", real,
                            trial.any<int>(), trial.any(), static_cast<long double>(real), "end"));
    trial.add_text(text.data());
    std::stringstream stream;
    stream << std::setprecision(12) << real << ' ' << std::hex << std::setw(20) << trial.any();
    double read = 0;
    Word word = 0;
    stream >> read >> word;
    trial.add_text(stream.str());
    trial.add(word);
    trial.add_reals({read, std::strtod(text.data(), nullptr)});
  });
}

TEST(Emulation, SortingAndMaps) {
  expect_as_native([](Trial& trial) {
    std::vector<Word> words(trial.below(60));
    for (Word& word : words) word = trial.any();
    std::map<std::string, Word> ordered;
    std::unordered_map<Word, Word> hashed;
    for (const Word word : words) ordered[std::to_string(word % 41)] += ++hashed[word % 17];
    std::ranges::sort(words);
    for (const Word word : words) trial.add(word, hashed.erase(word % 23));
    for (const auto& [key, value] : ordered) trial.add(key.back(), value);
  });
}

/// Counts its frames as they are unwound.
[[gnu::noinline]] void throw_from(Word depth, Trial& trial) {  // NOLINT(misc-no-recursion)
  const auto leave = [depth](Trial* it) { it->add(depth, std::uncaught_exceptions()); };
  const std::unique_ptr<Trial, decltype(leave)> frame(&trial, leave);
  if (depth > 0) return throw_from(depth - 1, trial);
  if (trial.below(3) == 0) throw std::out_of_range(std::to_string(trial.any()));
  if (trial.below(3) != 0) throw trial.any();
}

TEST(Emulation, Exceptions) {
  expect_as_native([](Trial& trial) {
    try {
      try {
        throw_from(trial.below(4), trial);
      } catch (const std::logic_error& error) {
        trial.add_text(error.what());
        std::rethrow_exception(std::current_exception());
      }
    } catch (const Word word) {
      trial.add(word);
    } catch (...) {
      trial.add(1);
    }
  });
}

[[gnu::noinline]] void jump(std::jmp_buf& target, Trial& trial) {
  if (trial.below(4) != 0) std::longjmp(target, 1);
}

TEST(Emulation, LongJumps) {
  expect_as_native([](Trial& trial) {
    std::jmp_buf target;
    volatile int jumps = 0;
    if (setjmp(target) != 0) jumps = jumps + 1;
    jump(target, trial);
    trial.add(jumps);
  });
}

using x86::Memory;
using x86::Tag;
using x86::Touch;

/// A writable page whose bytes start as 0x11, then a constant page, and nothing else.
class EmulatedMemory : public ::testing::Test, Memory::Bus {
 protected:
  static constexpr Word kStart = 16 * Memory::kPageBytes;
  static constexpr Word kConstant = kStart + Memory::kPageBytes;
  static constexpr Word kFirstValue = 0x1111'1111'1111'1111;

  static Memory::Protection load_page(Word address, Memory::Words& words, Tag& /*tag*/) {
    words.fill(kFirstValue);
    if (address == kStart) return Memory::Protection::kWritable;
    return address == kConstant ? Memory::Protection::kConstant : Memory::Protection::kAbsent;
  }

  Word load(Word /*address*/, std::size_t /*size*/) override { return on_bus_; }
  void store(Word /*address*/, std::size_t /*size*/, Word value) override { on_bus_ = value; }

  std::vector<Touch> take() { return memory_.take_touches(0, 0); }

  Word on_bus_ = 0;
  Memory memory_{load_page, *this};
};

TEST_F(EmulatedMemory, UndoesToEachMarkAndRedoes) {
  const auto state = [&] {
    return std::tuple(memory_.peek(kStart), memory_.peek(kStart + 8), memory_.tag(kStart));
  };
  const auto first = state();
  memory_.write(kStart + 6, 4, 0xaabb'ccdd);
  const std::vector<Touch> across_words = take();
  const auto second = state();
  EXPECT_EQ(second, std::tuple(0xccdd'1111'1111'1111, 0x1111'1111'1111'aabb, Tag()));

  const std::size_t mark = memory_.mark();
  memory_.write(kStart, 8, 5);
  memory_.set_tag(kStart, Tag::linear(1, 0));
  const std::vector<Touch> tagged = take();
  const auto third = state();

  memory_.undo(mark);
  EXPECT_EQ(state(), second);
  memory_.undo(0);
  EXPECT_EQ(state(), first);
  memory_.redo(across_words);
  memory_.redo(tagged);
  EXPECT_EQ(state(), third);
  memory_.undo(0);
  EXPECT_EQ(state(), first);
}

TEST_F(EmulatedMemory, RedoesOnlyTheBytesThatWereWritten) {
  memory_.write(kStart + 1, 1, 0xff);
  const std::vector<Touch> one_byte = take();
  memory_.write(kStart, 8, 0);
  take();
  memory_.redo(one_byte);
  EXPECT_EQ(memory_.peek(kStart), 0xff00);
}

TEST_F(EmulatedMemory, LogsWritesFirstAndOnlyReadsOfOlderBytes) {
  memory_.read(kStart, 1);
  memory_.write(kStart + 8, 2, 0);
  memory_.read(kStart + 8, 4);
  memory_.read(kConstant, 8);
  const std::vector<Touch> log = take();
  ASSERT_EQ(log.size(), 2);
  EXPECT_EQ(std::tuple(log[0].address, log[0].read, log[0].written), std::tuple(kStart + 8, 12, 3));
  EXPECT_EQ(std::tuple(log[1].address, log[1].read, log[1].written), std::tuple(kStart, 1, 0));
}

TEST_F(EmulatedMemory, ForgetsWritesToDeadStack) {
  memory_.write(kStart, 8, 1);
  memory_.write(kStart + 8, 8, 2);
  EXPECT_EQ(memory_.take_touches(kStart, kStart + 8).size(), 1);
  EXPECT_EQ(memory_.peek(kStart), kFirstValue);
  EXPECT_EQ(memory_.peek(kStart + 8), 2);
}

TEST_F(EmulatedMemory, SendsAnExploredWordToTheBusUntilThatIsUndone) {
  memory_.set_tag(kStart, {Tag::kExplored});
  memory_.write(kStart, 8, 7);
  EXPECT_EQ(on_bus_, 7);
  EXPECT_EQ(memory_.read(kStart, 8), 7);
  take();
  memory_.undo(0);
  EXPECT_EQ(memory_.read(kStart, 8), kFirstValue);
}

TEST_F(EmulatedMemory, FaultsOnABadAddress) {
  EXPECT_THROW(memory_.write(kConstant, 1, 0), x86::Fault);
  EXPECT_THROW(memory_.read(kStart - 1, 1), x86::Fault);
  EXPECT_THROW(memory_.read(kConstant + Memory::kPageBytes - 4, 8), x86::Fault);
}

}  // namespace
}  // namespace farside::testing
