#pragma once

// The registers of an emulated thread, while it runs and while it is saved.

#include <array>
#include <vector>

#include "x86/tag.hpp"

namespace farside::x86 {

// clang-format off
/// The general registers by their numbers, then one that is always 0, and the base of fs.
enum Register : std::uint8_t {
  kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi,
  kR8, kR9, kR10, kR11, kR12, kR13, kR14, kR15,
  kZero, kFs, kRegisters
};
// clang-format on

/// The registers that every thread uses all the time.
struct Registers {
  std::array<Word, kRegisters> general = {};
  Word rip = 0;
  Word flags = 0;

  Word& operator[](std::size_t index) { return general[index]; }
  Word operator[](std::size_t index) const { return general[index]; }
};

inline constexpr std::size_t kVectors = 32;
inline constexpr std::size_t kLanes = 8;  ///< Words in a vector register.

/// The rest of a thread's registers, and the tags of all. Between function calls most are unused.
struct ExtendedRegisters {
  std::array<std::array<Word, kLanes>, kVectors> vectors = {};
  std::array<Word, 8> opmasks = {};
  std::array<Word, 14> x87 = {0x37f, 0xffff};  ///< As `fnsave` writes them; this is after `fninit`.

  std::array<Tag, kRegisters> general_tags = {};
  std::array<std::array<Tag, kLanes>, kVectors> vector_tags = {};
  Comparison comparison = {};
};

/// A word of ExtendedRegisters that is in use.
struct SavedWord {
  std::uint32_t index;
  bool is_tag;
  Word bits;
};

/// What native code works on. `operand` stands for an instruction's operand in memory.
struct State {
  Registers registers;
  alignas(64) ExtendedRegisters extended;
  alignas(64) std::array<std::byte, 128> operand;
};

/// A jump whose target has this bit set ignores `Code::redirect`.
inline constexpr Word kNotRedirected = Word{1} << 62;

/// A call that has not returned.
struct Frame {
  Word slot;  ///< Where on the stack the return address is.
  Word return_address;
  Word tail_call = 0;  ///< The end of the last jump that the callee made with nothing on the stack.
};

/// A thread that is not running.
struct SavedThread {
  Registers registers = {};
  std::vector<SavedWord> extended = {};
  std::vector<Frame> frames = {};
};

}  // namespace farside::x86
