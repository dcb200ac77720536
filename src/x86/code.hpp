#pragma once

// The emulator's form of a decoded machine instruction, and the cache of those.

#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "x86/image.hpp"
#include "x86/state.hpp"

namespace farside::x86 {

struct Operand {
  enum class Kind : std::uint8_t { kNone, kGeneral, kVector, kMemory, kImmediate };

  Kind kind = Kind::kNone;
  std::uint8_t index = 0;  ///< Of a register.
  std::uint8_t size = 0;   ///< In bytes.
  std::uint8_t shift = 0;  ///< 8 for ah, bh, ch and dh.
  bool is_read = false;
  bool is_written = false;
};

/// How the CPU carries an instruction out.
enum class Action : std::uint8_t {
  kNothing,
  kMove,
  kMoveSigned,
  kMoveIf,
  kSetIf,
  kLoadAddress,
  kPush,
  kPop,
  kLeave,
  kJump,
  kJumpIf,
  kCall,
  kReturn,
  kNative,        ///< On the real CPU, by its stub.
  kNativeMemory,  ///< The same, with an operand that is copied from memory or to it.
  kAtomic,        ///< The same, as one access.
  kFence,
  kCopyString,
  kFillString,
  kDivide,
  kDivideSigned,
  kZeroUpper,
  kSetFloatingMode,
  kSaveVectors,
  kRestoreVectors,
  kReadTime,
  kReadRandom,
  kSystemCall,
  kHypercall,
  kSignal,  ///< Raises `immediate`.
  kUnsupported,
};

/// What a native instruction computes, where that matters to tags or to an atomic access.
enum class Function : std::uint8_t {
  kOther,
  kCopy,
  kClear,  ///< Gives 0 whatever its operands hold, as `xor eax, eax` does.
  kPair,   ///< Makes a vector of the low words of two operands.
  kAdd,
  kSubtract,
  kIncrement,
  kDecrement,
  kNegate,
  kCompare,
  kTest,
  kAnd,
  kOr,
  kXor,
  kSetBit,
  kResetBit,
  kFlipBit,
  kExchange,
  kExchangeAdd,
  kCompareExchange,
};

/// A decoded instruction.
struct Instruction {
  Action action = Action::kUnsupported;
  Function function = Function::kOther;
  std::uint8_t condition = 0;  ///< As the opcode of a conditional jump has it.
  bool repeats = false;

  // Its operand in memory.
  std::uint8_t base = kZero;
  std::uint8_t index = kZero;
  std::uint8_t segment = kZero;
  std::uint8_t scale = 0;
  Word displacement = 0;
  Operand memory = {};
  std::uint8_t opmask = 0;  ///< Unless 0, the register that says which elements are accessed.
  std::uint8_t element_size = 0;

  Word immediate = 0;  ///< Or the target of a jump.
  Word address = 0;
  Word end = 0;
  void (*stub)(State*) = nullptr;
  /// The instruction after it, and the one that it last jumped to, once they are known.
  mutable const Instruction* next = nullptr;
  mutable const Instruction* target = nullptr;

  std::array<Operand, 5> operands = {};  ///< The implicit ones too.
  bool reads_flags = false;
  bool writes_flags = false;
  bool is_watched = false;  ///< While tags are followed, it triggers `Monitor::on_watched`.
  const char* mnemonic = "";
};

class Stubs;

/// A call of this address, at which no process has code, is a hypercall: it stops the CPU.
inline constexpr Word kHypercallAddress = 0x800;

/// A process's instructions, decoded as they are first reached.
class Code {
 public:
  Code();
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code();

  // Call these two before the address is first reached.

  /// Runs the code at `to` in place of that at `from`.
  void redirect(Word from, Word to) { redirects_[from] = to; }
  /// Sets the instruction's `is_watched`.
  void watch(Word address) { watched_.insert(address); }

  /// Throws Fault if `image` has no code there.
  const Instruction& at(const Image& image, Word address) {
    const Instruction*& recent = recent_[(address ^ address >> 12) % recent_.size()];
    if (recent == nullptr || recent->address != address) recent = &find(image, address);
    return *recent;
  }

 private:
  const Instruction& find(const Image& image, Word address);

  std::array<const Instruction*, 4096> recent_ = {};
  std::unordered_map<Word, Instruction> decoded_;
  std::unordered_map<Word, Word> redirects_;
  std::unordered_set<Word> watched_;
  std::unique_ptr<Stubs> stubs_;

  // The bytes that were read last.
  Word window_start_ = 0;
  std::array<std::byte, 512> window_ = {};
};

}  // namespace farside::x86
