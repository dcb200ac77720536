// From bytes to Instructions, with Zydis.

#include "x86/code.hpp"

#include <csignal>
#include <utility>

#include "x86/memory.hpp"
#include "x86/stubs.hpp"

namespace farside::x86 {
namespace {

using Kind = Operand::Kind;

Function function_of(ZydisMnemonic mnemonic) {
  switch (mnemonic) {
    // clang-format off
    case ZYDIS_MNEMONIC_MOVQ: case ZYDIS_MNEMONIC_MOVSD: case ZYDIS_MNEMONIC_MOVAPS:
    case ZYDIS_MNEMONIC_MOVAPD: case ZYDIS_MNEMONIC_MOVUPS: case ZYDIS_MNEMONIC_MOVUPD:
    case ZYDIS_MNEMONIC_MOVDQA: case ZYDIS_MNEMONIC_MOVDQU: case ZYDIS_MNEMONIC_VMOVQ:
    case ZYDIS_MNEMONIC_VMOVAPS: case ZYDIS_MNEMONIC_VMOVUPS: case ZYDIS_MNEMONIC_VMOVDQA:
    case ZYDIS_MNEMONIC_VMOVDQU: case ZYDIS_MNEMONIC_VMOVDQA64: case ZYDIS_MNEMONIC_VMOVDQU64:
      return Function::kCopy;
    case ZYDIS_MNEMONIC_PUNPCKLQDQ: case ZYDIS_MNEMONIC_VPUNPCKLQDQ: case ZYDIS_MNEMONIC_MOVLHPS:
      return Function::kPair;
    case ZYDIS_MNEMONIC_XOR: case ZYDIS_MNEMONIC_PXOR: case ZYDIS_MNEMONIC_XORPS:
    case ZYDIS_MNEMONIC_XORPD: case ZYDIS_MNEMONIC_VPXOR: case ZYDIS_MNEMONIC_VXORPS:
    case ZYDIS_MNEMONIC_VXORPD:
      return Function::kXor;
    case ZYDIS_MNEMONIC_ADD: return Function::kAdd;
    case ZYDIS_MNEMONIC_SUB: return Function::kSubtract;
    case ZYDIS_MNEMONIC_INC: return Function::kIncrement;
    case ZYDIS_MNEMONIC_DEC: return Function::kDecrement;
    case ZYDIS_MNEMONIC_NEG: return Function::kNegate;
    case ZYDIS_MNEMONIC_CMP: return Function::kCompare;
    case ZYDIS_MNEMONIC_TEST: return Function::kTest;
    case ZYDIS_MNEMONIC_AND: return Function::kAnd;
    case ZYDIS_MNEMONIC_OR: return Function::kOr;
    case ZYDIS_MNEMONIC_BTS: return Function::kSetBit;
    case ZYDIS_MNEMONIC_BTR: return Function::kResetBit;
    case ZYDIS_MNEMONIC_BTC: return Function::kFlipBit;
    case ZYDIS_MNEMONIC_XCHG: return Function::kExchange;
    case ZYDIS_MNEMONIC_XADD: return Function::kExchangeAdd;
    case ZYDIS_MNEMONIC_CMPXCHG: return Function::kCompareExchange;
    default: return Function::kOther;
      // clang-format on
  }
}

Action action_of(ZydisInstructionCategory category) {
  switch (category) {
    // clang-format off
    case ZYDIS_CATEGORY_NOP: case ZYDIS_CATEGORY_WIDENOP: case ZYDIS_CATEGORY_CET:
    case ZYDIS_CATEGORY_PREFETCH: case ZYDIS_CATEGORY_CLDEMOTE:
      return Action::kNothing;
    case ZYDIS_CATEGORY_COND_BR: return Action::kJumpIf;
    case ZYDIS_CATEGORY_CMOV: return Action::kMoveIf;
    case ZYDIS_CATEGORY_SETCC: return Action::kSetIf;
    case ZYDIS_CATEGORY_RDRAND: case ZYDIS_CATEGORY_RDSEED: return Action::kReadRandom;
    case ZYDIS_CATEGORY_SYSTEM: case ZYDIS_CATEGORY_INTERRUPT: case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_UNCOND_BR: case ZYDIS_CATEGORY_RDWRFSGS: case ZYDIS_CATEGORY_RDPID:
    case ZYDIS_CATEGORY_WAITPKG: case ZYDIS_CATEGORY_FLAGOP: case ZYDIS_CATEGORY_UINTR:
      return Action::kUnsupported;
    default: return Action::kNative;
      // clang-format on
  }
}

Action action_of(const ZydisDecodedInstruction& info) {
  const bool is_string = info.meta.category == ZYDIS_CATEGORY_STRINGOP;
  switch (info.mnemonic) {
    // clang-format off
    case ZYDIS_MNEMONIC_MOV: case ZYDIS_MNEMONIC_MOVZX: return Action::kMove;
    case ZYDIS_MNEMONIC_MOVSX: case ZYDIS_MNEMONIC_MOVSXD: return Action::kMoveSigned;
    case ZYDIS_MNEMONIC_LEA: return Action::kLoadAddress;
    case ZYDIS_MNEMONIC_PUSH: return Action::kPush;
    case ZYDIS_MNEMONIC_POP: return Action::kPop;
    case ZYDIS_MNEMONIC_LEAVE: return Action::kLeave;
    case ZYDIS_MNEMONIC_JMP: return Action::kJump;
    case ZYDIS_MNEMONIC_CALL: return Action::kCall;
    case ZYDIS_MNEMONIC_RET: return Action::kReturn;
    case ZYDIS_MNEMONIC_MFENCE: return Action::kFence;
    case ZYDIS_MNEMONIC_DIV: return Action::kDivide;
    case ZYDIS_MNEMONIC_IDIV: return Action::kDivideSigned;
    case ZYDIS_MNEMONIC_VZEROUPPER: return Action::kZeroUpper;
    case ZYDIS_MNEMONIC_LDMXCSR: case ZYDIS_MNEMONIC_VLDMXCSR: return Action::kSetFloatingMode;
    case ZYDIS_MNEMONIC_SYSCALL: return Action::kSystemCall;
    case ZYDIS_MNEMONIC_RDTSC: case ZYDIS_MNEMONIC_RDTSCP: return Action::kReadTime;
    case ZYDIS_MNEMONIC_PAUSE: case ZYDIS_MNEMONIC_LFENCE: case ZYDIS_MNEMONIC_SFENCE:
    case ZYDIS_MNEMONIC_CLD:
      return Action::kNothing;
    case ZYDIS_MNEMONIC_FXSAVE: case ZYDIS_MNEMONIC_XSAVE: case ZYDIS_MNEMONIC_XSAVEC:
      return Action::kSaveVectors;
    case ZYDIS_MNEMONIC_FXRSTOR: case ZYDIS_MNEMONIC_XRSTOR: return Action::kRestoreVectors;
    case ZYDIS_MNEMONIC_UD2: case ZYDIS_MNEMONIC_UD1: case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
      return Action::kSignal;
    case ZYDIS_MNEMONIC_MOVSB: case ZYDIS_MNEMONIC_MOVSW: case ZYDIS_MNEMONIC_MOVSD:
    case ZYDIS_MNEMONIC_MOVSQ:
      return is_string ? Action::kCopyString : Action::kNative;
    case ZYDIS_MNEMONIC_STOSB: case ZYDIS_MNEMONIC_STOSW: case ZYDIS_MNEMONIC_STOSD:
    case ZYDIS_MNEMONIC_STOSQ:
      return Action::kFillString;
    case ZYDIS_MNEMONIC_JRCXZ: case ZYDIS_MNEMONIC_JECXZ: case ZYDIS_MNEMONIC_LOOP:
    case ZYDIS_MNEMONIC_LOOPE: case ZYDIS_MNEMONIC_LOOPNE: case ZYDIS_MNEMONIC_XBEGIN:
    case ZYDIS_MNEMONIC_XEND: case ZYDIS_MNEMONIC_VZEROALL: case ZYDIS_MNEMONIC_VMASKMOVPS:
    case ZYDIS_MNEMONIC_VMASKMOVPD: case ZYDIS_MNEMONIC_VPMASKMOVD: case ZYDIS_MNEMONIC_VPMASKMOVQ:
      return Action::kUnsupported;
    default: return action_of(info.meta.category);
      // clang-format on
  }
}

/// Fills in an Instruction from what Zydis says.
class Translator {
 public:
  Translator(const Decoded& decoded, Instruction& result)
      : decoded_(decoded), info_(decoded.info), result_(result) {}

  void translate(Stubs& stubs) {
    const ZydisAccessedFlags& flags = *info_.cpu_flags;
    result_.end = (result_.address & ~kNotRedirected) + info_.length;
    result_.action = action_of(info_);
    result_.function = function_of(info_.mnemonic);
    result_.condition = info_.opcode % 16;
    result_.repeats = (info_.attributes & ZYDIS_ATTRIB_HAS_REP) != 0;
    result_.reads_flags = flags.tested != 0;
    result_.writes_flags = (flags.modified | flags.set_0 | flags.set_1 | flags.undefined) != 0;
    result_.mnemonic = ZydisMnemonicGetString(info_.mnemonic);
    if (result_.action == Action::kSignal) {
      result_.immediate = info_.mnemonic == ZYDIS_MNEMONIC_INT3 ? SIGTRAP : SIGILL;
    }
    if (result_.action == Action::kNothing) return;

    for (const ZydisDecodedOperand& operand : decoded_.operands()) add(operand);
    if (result_.action == Action::kNative) make_native(stubs);
    if (!is_plain_ && result_.stub == nullptr && result_.action <= Action::kNative) {
      result_.action = Action::kUnsupported;
    }
  }

 private:
  void add(const ZydisDecodedOperand& given) {
    Operand operand = {.size = static_cast<std::uint8_t>(given.size / 8),
                       .is_read = (given.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0,
                       .is_written = (given.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0};
    const bool is_hidden = given.visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN;
    if (given.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
      operand.kind = Kind::kImmediate;
      result_.immediate = given.imm.value.u + (given.imm.is_relative != 0 ? result_.end : 0);
    } else if (given.type == ZYDIS_OPERAND_TYPE_MEMORY && !is_hidden) {
      operand.kind = Kind::kMemory;
      set_memory(given, operand);
    } else if (given.type == ZYDIS_OPERAND_TYPE_REGISTER) {
      set_register(given.reg.value, operand);
      is_plain_ &= is_hidden || operand.kind == Kind::kGeneral;
    } else {
      has_hidden_memory_ = true;
      result_.element_size = operand.size;  // of a string
    }
    if (operand.kind != Kind::kNone && count_ < result_.operands.size()) {
      result_.operands[count_++] = operand;
    }
  }

  static void set_register(ZydisRegister name, Operand& operand) {
    const ZydisRegisterClass kind = ZydisRegisterGetClass(name);
    if (kind >= ZYDIS_REGCLASS_GPR8 && kind <= ZYDIS_REGCLASS_GPR64) operand.kind = Kind::kGeneral;
    if (kind >= ZYDIS_REGCLASS_XMM && kind <= ZYDIS_REGCLASS_ZMM) operand.kind = Kind::kVector;
    if (operand.kind != Kind::kNone) operand.index = number_of(name);
    if (name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH) operand.shift = 8;
  }

  void set_memory(const ZydisDecodedOperand& given, const Operand& operand) {
    const ZydisDecodedOperandMem& memory = given.mem;
    const bool is_relative = memory.base == ZYDIS_REGISTER_RIP;
    const bool is_address = memory.type == ZYDIS_MEMOP_TYPE_AGEN;
    if (memory.type == ZYDIS_MEMOP_TYPE_VSIB || info_.meta.category == ZYDIS_CATEGORY_COMPRESS ||
        memory.segment == ZYDIS_REGISTER_GS ||
        (info_.address_width != 64 && (!is_address || info_.operand_width == 64))) {
      result_.action = Action::kUnsupported;
      return;
    }
    if (memory.base != ZYDIS_REGISTER_NONE && !is_relative) result_.base = number_of(memory.base);
    if (memory.index != ZYDIS_REGISTER_NONE) result_.index = number_of(memory.index);
    if (memory.segment == ZYDIS_REGISTER_FS && !is_address) result_.segment = kFs;
    result_.scale = memory.scale;
    result_.displacement = memory.disp.value + (is_relative ? result_.end : 0);
    result_.memory = operand;
    if (info_.avx.mask.mode > ZYDIS_MASK_MODE_DISABLED &&
        (given.element_count > 1 || operand.is_written)) {
      result_.opmask = ZydisRegisterGetId(info_.avx.mask.reg);
      result_.element_size = static_cast<std::uint8_t>(given.element_size / 8);
    }
  }

  void make_native(Stubs& stubs) {
    is_plain_ = false;
    if (has_hidden_memory_) return;
    result_.stub = stubs.make(decoded_);
    if (result_.stub == nullptr) return;
    if (result_.memory.kind == Kind::kMemory) {
      const bool is_locked =
          (info_.attributes & ZYDIS_ATTRIB_HAS_LOCK) != 0 || info_.mnemonic == ZYDIS_MNEMONIC_XCHG;
      result_.action = is_locked ? Action::kAtomic : Action::kNativeMemory;
    } else if (result_.function == Function::kXor || result_.function == Function::kSubtract) {
      const auto sources = decoded_.operands().subspan(info_.operand_count_visible - 2);
      if (sources[1].type == ZYDIS_OPERAND_TYPE_REGISTER &&
          sources[0].reg.value == sources[1].reg.value) {
        result_.function = Function::kClear;
      }
    }
  }

  const Decoded& decoded_;
  const ZydisDecodedInstruction& info_;
  Instruction& result_;
  std::size_t count_ = 0;
  bool is_plain_ = true;  ///< Its explicit registers are general ones.
  bool has_hidden_memory_ = false;
};

}  // namespace

Code::Code() : stubs_(std::make_unique<Stubs>()) {
  decoded_[kHypercallAddress] = {.action = Action::kHypercall, .address = kHypercallAddress};
}

Code::~Code() = default;

const Instruction& Code::find(const Image& image, Word address) {
  if (const auto known = decoded_.find(address); known != decoded_.end()) return known->second;
  const Word name = std::exchange(address, address & ~kNotRedirected);
  const Image::Mapping* mapping = image.find(address);
  if (mapping == nullptr || !mapping->is_executable) throw Fault{SIGSEGV};

  Instruction& instruction = decoded_[name];
  instruction.address = name;
  instruction.is_watched = watched_.contains(address);
  if (const auto redirect = redirects_.find(name); redirect != redirects_.end()) {
    instruction.action = Action::kJump;
    instruction.operands[0].kind = Kind::kImmediate;
    instruction.immediate = redirect->second;
    return instruction;
  }

  if (address - window_start_ > window_.size() - ZYDIS_MAX_INSTRUCTION_LENGTH) {
    image.read_code(window_start_ = address, window_);
  }
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderContext context;
  Decoded decoded;
  const std::span<const std::byte> bytes = std::span(window_).subspan(address - window_start_);
  if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, &context, bytes.data(), bytes.size(),
                                                &decoded.info))) {
    instruction.action = Action::kSignal;
    instruction.immediate = SIGILL;
    return instruction;
  }
  ZydisDecoderDecodeOperands(&decoder, &context, &decoded.info, decoded.all_operands.data(),
                             decoded.info.operand_count);
  decoded.bytes = bytes.first(decoded.info.length);
  Translator(decoded, instruction).translate(*stubs_);
  return instruction;
}

}  // namespace farside::x86
