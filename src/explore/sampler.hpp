#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "explore/player.hpp"
#include "explore/sample_placer.hpp"
#include "explore/search.hpp"

namespace farside::explore {

/// Random executions of a program, each a walk forwards from its start. Any execution that the
/// model allows may come up, and some more than once. The walks favour stale reads, and leave the
/// NIC's events open for long, so that a put reads its source after later stores.
class Sampler {
 public:
  /// The same seed gives the same walks.
  Sampler(Program& program, std::uint64_t seed) : player_(program), dice_(seed) {}

  /// Makes one more walk.
  Ending next();

  /// The graph of the last walk, with every event placed.
  [[nodiscard]] const Graph& graph() const { return graph_; }

 private:
  /// What a thread's turn has come to.
  enum class Turn : std::uint8_t { kMoved, kStuck, kFailed };

  void restart();
  Turn run_some_thread(bool for_good);
  Turn run(model::ThreadId thread, bool for_good);
  void declare(model::ThreadId thread, const model::Instruction& instruction);
  bool take_back(model::OperationId first);
  void wake_sleepers();
  [[nodiscard]] bool has_shown_itself(model::OperationId since) const;
  [[nodiscard]] std::uint64_t locations_read(model::OperationId since) const;
  [[nodiscard]] Ending ending() const;

  Player player_;
  Dice dice_;
  Graph graph_;
  RandomPlacer placer_{graph_, dice_};

  // Each walk has a temper of its own: one turn in so many is the NIC's, or another thread's.
  std::size_t nic_odds_ = 1;
  std::size_t switch_odds_ = 1;

  model::ThreadId running_ = 0;
  std::vector<Graph::Mark> marks_;  ///< By operation: the graph before it.
  /// By thread: a filter of the locations whose writes wake it; 0 if it is awake.
  std::vector<std::uint64_t> sleepers_;
  std::size_t heard_ = 0;  ///< The placements that the sleepers know of.
  int reruns_ = 0;
};

}  // namespace farside::explore
