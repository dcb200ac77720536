#pragma once

#include <algorithm>
#include <farside/farside.hpp>
#include <map>
#include <memory>
#include <string>

namespace farside::faults {

/// The nodes that work together until one of them fails.
struct Team {
  Node& node;
  Ranks members;     ///< In ascending order.
  std::string name;  ///< The start of the names of its objects.

  [[nodiscard]] bool has(Rank rank) const { return std::ranges::count(members, rank) != 0; }
  [[nodiscard]] std::size_t index() const {
    return std::ranges::find(members, node.rank()) - members.begin();
  }
  /// The member `distance` places after this node, in a circle.
  [[nodiscard]] Rank ahead(std::size_t distance) const {
    return members[(index() + distance) % members.size()];
  }
};

/// Objects in use, with an `expect` on every value that they give.
class Workload {
 public:
  virtual ~Workload() = default;

  /// All members take the same number of steps, counted from 1.
  virtual void step(Word number) = 0;

  /// Checks what `lost` has left behind: once it is evicted, and again when the run ends.
  virtual void examine(Rank /*lost*/) {}
};

using Workloads = std::map<std::string, std::unique_ptr<Workload> (*)(const Team&)>;

inline Workloads& workloads() {
  static Workloads table;
  return table;
}

/// Enters W in the table, and so in every test of the suite.
template <class W>
bool register_workload(const char* name) noexcept {
  workloads()[name] = [](const Team& team) -> std::unique_ptr<Workload> {
    return std::make_unique<W>(team);
  };
  return true;
}

}  // namespace farside::faults
