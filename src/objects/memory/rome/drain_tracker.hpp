#pragma once

#include <functional>
#include <vector>

#include "farside/region.hpp"
#include "objects/memory/rome/reader_table.hpp"

namespace farside::rome {

/// Tells the writer of a Rome when the remote readers have left an old slot.
///
/// A slot has drained once the readers' rows show as many departures as the ingress word counted
/// arrivals, and no holds. A dead reader never departs, and its row does not say where it arrived,
/// or whether. So missing departures are ignored once only dead readers can account for them.
class DrainTracker {
 public:
  /// `words` are laid out as `table` says. `dead` lists the shut-out readers, in ascending order.
  DrainTracker(Node& node, const ReaderTable& table, LocalSpan<Word> words,
               std::function<Ranks()> dead, Where where);

  /// Called when `slot` has stopped being current. `arrivals` is the count in all slots so far.
  void retire(std::size_t slot, Word version, Word arrivals);

  /// True if no reader is left in `slot`, which must not be the current one.
  [[nodiscard]] bool has_drained(std::size_t slot);

 private:
  static constexpr Word kNever = ~Word{0};

  /// What the writer knows of a slot's past.
  struct SlotTotals {
    Word version;   ///< The last one that was retired from the slot.
    Word arrivals;  ///< Summed over its versions, less the forgotten arrivals of the dead.
  };

  /// A row's announcement as of the last compaction. If that arrival took place, it was at a
  /// version from `since` on, and before `until`.
  struct ArrivalBounds {
    AnnouncedArrival announcement;
    Word since;
    Word until;  ///< kNever until the reader is seen to be shut out.
  };

  /// An announced arrival whose departure is missing.
  struct PendingRead {
    std::size_t row;
    ArrivalBounds bounds;
  };

  [[nodiscard]] std::size_t rows_taken() const { return words_[ReaderTable::kRowsTaken].load(); }
  [[nodiscard]] SlotCounts counts(std::size_t row, std::size_t slot) const;
  [[nodiscard]] AnnouncedArrival announcement(std::size_t row) const;
  [[nodiscard]] Word current_version() const;

  [[nodiscard]] bool is_balanced(std::size_t slot) const;
  bool note_deaths(const Ranks& dead, Word version);
  std::vector<PendingRead> find_pending_reads(std::vector<Word>& missing) const;
  void forget_dead_arrivals();

  std::function<Ranks()> dead_;
  ReaderTable table_;
  LocalSpan<Word> words_;
  Buffer<SlotTotals> totals_;     ///< By slot, and then the current version and the count so far.
  Buffer<ArrivalBounds> bounds_;  ///< By row.
};

}  // namespace farside::rome
