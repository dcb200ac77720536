#pragma once

#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "x86/image.hpp"
#include "x86/instruction.hpp"

namespace farside::x86 {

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
