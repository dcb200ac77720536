#pragma once

#include <Zydis/Zydis.h>

#include <span>
#include <vector>

#include "base/system.hpp"
#include "x86/state.hpp"

namespace farside::x86 {

/// An instruction as Zydis gives it.
struct Decoded {
  ZydisDecodedInstruction info;
  std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> all_operands;
  std::span<const std::byte> bytes;

  [[nodiscard]] std::span<const ZydisDecodedOperand> operands() const {
    return std::span(all_operands).first(info.operand_count);
  }
};

/// The number of the general register that contains `name`, or of the vector register.
std::uint8_t number_of(ZydisRegister name);

/// Lets the real CPU do an instruction's arithmetic, so that the emulator need not know it. A stub
/// loads the registers that the instruction uses from a State, runs it, and stores them back.
class Stubs {
 public:
  using Stub = void (*)(State*);

  /// Null if the instruction uses a register that a State does not have.
  Stub make(const Decoded& decoded);

 private:
  Stub install(std::span<const std::uint8_t> code);

  std::vector<base::Mapping> blocks_;
  std::size_t used_ = 0;  ///< Of the last block.
};

}  // namespace farside::x86
