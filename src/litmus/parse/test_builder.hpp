#pragma once

#include <limits>
#include <optional>
#include <set>

#include "litmus/parse/tokens.hpp"
#include "litmus/test.hpp"

namespace farside::litmus::syntax {

struct RegisterName {
  model::Register index;
  std::uint8_t bytes;
};

/// Builds a test while it is being read: gives numbers to its names, and keeps what later checks
/// need.
class TestBuilder {
 public:
  Test test;

  [[nodiscard]] bool is_rdma() const { return test.architecture == Architecture::kRdma; }

  [[nodiscard]] std::optional<model::Location> find_location(const Token& name) const;
  model::Location add_location(const Token& name, Rank home);
  /// Reads a location's name. An x86 test declares a location by using it.
  model::Location read_location(Cursor& cursor);

  /// A register's index follows from its name alone, so indices are in the order of printing.
  [[nodiscard]] std::optional<RegisterName> find_register(const Token& name) const;
  /// Reads a register's name, and gives the thread that register.
  RegisterName read_register(Cursor& cursor, model::ThreadId thread);
  [[nodiscard]] bool is_used(Item item) const { return used_registers_.contains(item); }

  std::uint32_t read_tag(Cursor& cursor);

  /// Reads an integer that memory or a register may come to hold.
  Word read_value(Cursor& cursor);
  /// Notes that `cause`, a type or an instruction, would truncate values that do not fit in `bits`.
  void narrow(const Token& cause, int bits, bool is_signed);
  /// Every location is a whole word here, so a test that could truncate a value is refused.
  void check_values() const;

 private:
  /// A value, and the token that it came from.
  struct Bound {
    std::int64_t value;
    Token token = {};
  };

  std::set<Item> used_registers_;
  Bound least_ = {0};
  Bound greatest_ = {0};
  Bound floor_ = {std::numeric_limits<std::int64_t>::min()};
  Bound ceiling_ = {std::numeric_limits<std::int64_t>::max()};
};

}  // namespace farside::litmus::syntax
