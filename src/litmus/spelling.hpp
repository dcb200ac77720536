#pragma once

// The names that reading and writing a litmus file have in common.

#include <array>
#include <string_view>
#include <utility>

#include "litmus/test.hpp"

namespace farside::litmus {

/// By `Architecture`.
inline constexpr std::array<std::string_view, 3> kArchitectures = {"RDMA", "X86", "X86_64"};

/// By `Quantifier`.
inline constexpr std::array<std::string_view, 3> kQuantifiers = {"exists", "~exists", "forall"};

constexpr std::string_view connective_text(Proposition::Kind kind) {
  if (kind == Proposition::Kind::kAnd) return " /\\ ";
  return kind == Proposition::Kind::kOr ? " \\/ " : " => ";
}

/// The comparisons, and then `+` and `-`.
inline constexpr std::array<std::pair<std::string_view, model::Expression::Term::Kind>, 8>
    kOperators = {{
        {"==", model::Expression::Term::Kind::kEqual},
        {"!=", model::Expression::Term::Kind::kNotEqual},
        {"<", model::Expression::Term::Kind::kLess},
        {"<=", model::Expression::Term::Kind::kLessOrEqual},
        {">", model::Expression::Term::Kind::kGreater},
        {">=", model::Expression::Term::Kind::kGreaterOrEqual},
        {"+", model::Expression::Term::Kind::kAdd},
        {"-", model::Expression::Term::Kind::kSubtract},
    }};

/// The suffixes of x86 instructions that move 1, 2, 4 and 8 bytes.
inline constexpr std::string_view kX86Suffixes = "bwlq";

/// Registers stand in the order in which herd7 prints them.
inline constexpr std::array<std::string_view, 8> kX86Registers = {"EAX", "EBX", "ECX", "EDX",
                                                                  "ESI", "EDI", "EBP", "ESP"};

/// Each register's low 1, 2, 4 and 8 bytes.
inline constexpr std::array<std::array<std::string_view, 4>, 16> kX86LongRegisters = {{
    {"al", "ax", "eax", "rax"},
    {"bl", "bx", "ebx", "rbx"},
    {"cl", "cx", "ecx", "rcx"},
    {"dl", "dx", "edx", "rdx"},
    {"sil", "si", "esi", "rsi"},
    {"dil", "di", "edi", "rdi"},
    {"bpl", "bp", "ebp", "rbp"},
    {"spl", "sp", "esp", "rsp"},
    {"r8b", "r8w", "r8d", "r8"},
    {"r9b", "r9w", "r9d", "r9"},
    {"r10b", "r10w", "r10d", "r10"},
    {"r11b", "r11w", "r11d", "r11"},
    {"r12b", "r12w", "r12d", "r12"},
    {"r13b", "r13w", "r13d", "r13"},
    {"r14b", "r14w", "r14d", "r14"},
    {"r15b", "r15w", "r15d", "r15"},
}};

}  // namespace farside::litmus
