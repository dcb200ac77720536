#pragma once

#include <map>
#include <set>
#include <string>

#include "check/native/abstraction.hpp"
#include "farside/check.hpp"

namespace farside::spec {

/// Watches a client run on the specification, for what would make the comparison worthless: a
/// faulty specification, whose clients would be skipped; and a method that does not hand over,
/// whose code would be compared with itself.
class Audit final : public checker::Witness {
 public:
  /// `object` is the subject's name.
  explicit Audit(std::string_view object) : object_(object) {}

  /// The calling thread is in this move until it names another. `name` is borrowed.
  void begin_move(std::string_view name);
  void end_moves() { begin_move({}); }

  /// Throws UsageError unless the run can be trusted, or failed by the client's own fault.
  void conclude(const CheckReport& report) const;

  void accesses_memory() override;
  void performs(const Call& call) override;
  void fails(const std::exception& error) override;

 private:
  struct Names {
    std::set<std::string_view> methods;
    std::set<std::string_view> moves;
  };

  std::string_view object_;
  std::map<const void*, std::string_view> current_move_;  ///< By lane.
  Names active_;
  Names handed_over_;
  std::string fault_;
};

}  // namespace farside::spec
