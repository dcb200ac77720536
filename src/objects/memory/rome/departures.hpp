#pragma once

#include <functional>
#include <vector>

#include "farside/region.hpp"
#include "objects/memory/rome/records.hpp"

namespace farside::rome {

/// The writer's account of the remote readers in a Rome's old slots.
///
/// A slot is deserted once the records show as many departures as the gate counted arrivals, and no
/// holds. A dead reader never departs, and its record does not say where it arrived, or whether.
/// So the missing departures of a slot are written off once no living reader can owe one.
class Departures {
 public:
  /// `words` are the gate's. `dead` lists the reading nodes that are shut out, in ascending order.
  Departures(Node& node, const Records& records, LocalSpan<Word> words, std::function<Ranks()> dead,
             Where where);

  /// The gate has left `slot`, having counted `arrivals` in all slots so far.
  void retire(std::size_t slot, Word version, Word arrivals);

  /// For a slot that is not current.
  [[nodiscard]] bool have_left(std::size_t slot);

 private:
  static constexpr Word kNever = ~Word{0};

  struct Account {
    Word version;   ///< The last one that was retired from the slot.
    Word arrivals;  ///< In all of those, less the ones written off.
  };

  /// A record's latest announcement when the gate last moved. If that arrival took place, it was at
  /// a version from `since` on, and before `until`.
  struct Sighting {
    Announcement announcement;
    Word since;
    Word until;  ///< kNever until the reader is seen to be shut out.
  };

  /// A sighting whose departure is missing.
  struct Suspect {
    std::size_t record;
    Sighting sighting;
  };

  [[nodiscard]] std::size_t records_taken() const { return words_[Records::kTaken].load(); }
  [[nodiscard]] Visits visits(std::size_t record, std::size_t slot) const;
  [[nodiscard]] Announcement announcement(std::size_t record) const;
  [[nodiscard]] Word current_version() const;

  [[nodiscard]] bool is_balanced(std::size_t slot) const;
  bool note_deaths(const Ranks& dead, Word version);
  std::vector<Suspect> find_suspects(std::vector<Word>& missing) const;
  void write_off();

  std::function<Ranks()> dead_;
  Records records_;
  LocalSpan<Word> words_;
  Buffer<Account> accounts_;    ///< By slot, and then one for the gate: its version and its count.
  Buffer<Sighting> sightings_;  ///< By record.
};

}  // namespace farside::rome
