#include "objects/memory/rome/drain_tracker.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "farside/objects/rome.hpp"

namespace farside::rome {
namespace {

constexpr Word kCountMask = (Word{1} << kCountBits) - 1;

}  // namespace

DrainTracker::DrainTracker(Node& node, const ReaderTable& table, LocalSpan<Word> words,
                           std::function<Ranks()> dead, Where where)
    : dead_(std::move(dead)),
      table_(table),
      words_(words),
      totals_(node, table.slots + 1, where),
      bounds_(node, table.are_announced() ? table.max_rows() : 1, where) {}

/// A reader announces its arrival before it makes it, so every reader in `slot` is seen here at the
/// latest. An announcement that is new was made after the previous compaction, so its reader is in
/// no older version.
void DrainTracker::retire(std::size_t slot, Word version, Word arrivals) {
  const Local<SlotTotals> current = totals_.local(table_.slots);
  const Word entered = arrivals - current.member(&SlotTotals::arrivals).load();
  const Local<SlotTotals> totals = totals_.local(slot);
  totals.store({version, totals.member(&SlotTotals::arrivals).load() + entered});
  current.store({version + 1, arrivals});
  if (!table_.are_announced()) return;

  for (std::size_t row = 0, taken = rows_taken(); row < taken; ++row) {
    const AnnouncedArrival latest = announcement(row);
    const Local<ArrivalBounds> bounds = bounds_.local(row);
    if (latest != bounds.member(&ArrivalBounds::announcement).load()) {
      bounds.store({latest, version, kNever});
    }
  }
}

bool DrainTracker::has_drained(std::size_t slot) {
  if (is_balanced(slot)) return true;
  const Ranks dead = dead_();
  if (dead.empty()) return false;
  if (!table_.are_announced()) return true;  // the dead node was the only one that reads
  if (note_deaths(dead, totals_.local(slot).load().version)) forget_dead_arrivals();
  return is_balanced(slot);
}

/// Departures only count up, so a sum that is taken while readers leave can only fall short. A hold
/// is written in the same word as its departure, so a sum with every departure has every hold.
bool DrainTracker::is_balanced(std::size_t slot) const {
  SlotCounts sum;
  for (std::size_t row = 0, taken = rows_taken(); row < taken; ++row) {
    const SlotCounts each = counts(row, slot);
    sum.departures += each.departures;
    sum.holds += each.holds;
  }
  const Word arrivals = totals_.local(slot).member(&SlotTotals::arrivals).load();
  return ((arrivals - sum.departures) & kCountMask) == 0 && sum.holds == 0;
}

/// Ends the holds of the dead. True if one of the dead may have arrived at `version`.
bool DrainTracker::note_deaths(const Ranks& dead, Word version) {
  bool may_have_arrived = false;
  for (std::size_t row = 0, taken = rows_taken(); row < taken; ++row) {
    const AnnouncedArrival last = announcement(row);
    if (!std::ranges::binary_search(dead, last.rank_plus_one - 1)) continue;
    ArrivalBounds bounds = bounds_.local(row).load();
    if (bounds.announcement != last) bounds = {last, current_version(), kNever};
    if (bounds.until == kNever) {
      bounds.until = current_version() + 1;
      bounds_.local(row).store(bounds);
      for (std::size_t slot = 0; slot < table_.slots; ++slot) {
        const SlotCounts ended = {.departures = counts(row, slot).departures};
        words_[table_.counts(row, slot)].store(std::bit_cast<Word>(ended));
      }
    }
    may_have_arrived |= version < bounds.until;
  }
  return may_have_arrived;
}

/// Also counts the departures that each slot lacks. In an old slot, each is a pending read's.
std::vector<DrainTracker::PendingRead> DrainTracker::find_pending_reads(
    std::vector<Word>& missing) const {
  const std::size_t slots = table_.slots;
  const std::size_t current = words_[ReaderTable::kIngress].load() % RawRome::kMaxVersions;
  for (std::size_t slot = 0; slot < slots; ++slot) {
    missing.push_back(totals_.local(slot).load().arrivals);
  }
  std::vector<PendingRead> pending;
  for (std::size_t row = 0, taken = rows_taken(); row < taken; ++row) {
    std::uint32_t departed = 0;
    // Read the current slot first, or a later departure from it could pass for the awaited one.
    for (std::size_t step = 0; step < slots; ++step) {
      const std::size_t slot = (current + step) % slots;
      const std::uint32_t departures = counts(row, slot).departures;
      departed += departures;
      missing[slot] = (missing[slot] - departures) & kCountMask;
    }
    const ArrivalBounds bounds = bounds_.local(row).load();
    if (bounds.announcement.arrival == departed + 1) pending.push_back({row, bounds});
  }
  missing[current] = 0;
  return pending;
}

/// Forgets the arrivals that only dead readers can have made. It goes through the slots from the
/// oldest version on, and gathers the pending reads that may be in them. When as many departures
/// are missing as there are such reads, those are in no later slot. So a living reader that stalls
/// does not keep the pins of the dead that came after it, unless the counts are ambiguous.
void DrainTracker::forget_dead_arrivals() {
  std::vector<Word> missing;
  std::vector<PendingRead> pending = find_pending_reads(missing);
  std::vector<std::size_t> slots(table_.slots);
  std::iota(slots.begin(), slots.end(), 0);
  std::erase_if(slots, [&](std::size_t slot) { return missing[slot] == 0; });
  std::ranges::sort(slots, {}, [&](std::size_t it) { return totals_.local(it).load().version; });

  const auto is_dead = [](const PendingRead& it) { return it.bounds.until != kNever; };
  std::vector<PendingRead> gathered;
  Word owed = 0;
  for (const std::size_t slot : slots) {
    const SlotTotals totals = totals_.local(slot).load();
    const auto here = std::ranges::partition(pending, [&](const PendingRead& it) {
      return totals.version < it.bounds.since || totals.version >= it.bounds.until;
    });
    gathered.insert(gathered.end(), here.begin(), here.end());
    pending.erase(here.begin(), here.end());
    owed += missing[slot];

    const bool all_dead = std::ranges::all_of(gathered, is_dead);
    if (all_dead) totals_.local(slot).store({totals.version, totals.arrivals - missing[slot]});
    if (owed != gathered.size()) continue;
    for (const PendingRead& found : gathered) {
      if (all_dead) bounds_.local(found.row).member(&ArrivalBounds::until).store(0);
    }
    gathered.clear();
    owed = 0;
  }
}

SlotCounts DrainTracker::counts(std::size_t row, std::size_t slot) const {
  return std::bit_cast<SlotCounts>(words_[table_.counts(row, slot)].load());
}

AnnouncedArrival DrainTracker::announcement(std::size_t row) const {
  return std::bit_cast<AnnouncedArrival>(words_[table_.announcement(row)].load());
}

Word DrainTracker::current_version() const {
  return totals_.local(table_.slots).member(&SlotTotals::version).load();
}

}  // namespace farside::rome
