#pragma once

namespace farside::base {

/// Tells the process that made it from a child that has inherited it through `fork`.
class Origin {
 public:
  Origin();

  [[nodiscard]] bool is_inherited() const;

  /// Throws UsageError in such a child.
  void check() const;

 private:
  unsigned forks_;
};

[[noreturn]] void throw_inherited();

}  // namespace farside::base
