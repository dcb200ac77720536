#include "objects/range/reader.hpp"

#include "objects/range/plan.hpp"

namespace farside::range {

const Replica& Reader::current() {
  catch_up(pin_and_follow());
  return replica_;
}

/// The first round trip, and after a compaction one more.
RomePin Reader::pin_and_follow() {
  Hints hints = {};
  RomePin pin = fetcher_.pin(hints);
  replica_.follow(pin, hints, fetcher_);
  return pin;
}

void Reader::catch_up(const RomePin& pin) {
  replica_.request_tail(pin, fetcher_);
  fetcher_.finish();
  replica_.add_tail();
}

/// The last round trip gets a piece of each run, and the log's tail.
void Reader::copy(const KeyRange& keys, Excerpt& into) {
  const RomePin pin = pin_and_follow();
  const SortedLog& log = replica_.log();
  const Plan plan(keys, replica_.indexes(), log, pin.marks() - log.tombstones());
  const std::size_t levels = memory_.levels.size();

  std::array<Extent, kMaxLevels> extents;
  std::size_t bytes = 0;
  for (std::size_t level = 0; level < levels; ++level) {
    extents[level] = plan.extent(level);
    bytes += extents[level].padded();
  }
  if (into.runs.size() < bytes) into.runs = std::vector<char>(bytes);

  std::array<std::string_view, kMaxLevels> pieces;
  char* to = into.runs.data();
  for (std::size_t level = 0; level < levels; ++level) {
    const Extent& extent = extents[level];
    if (extent.size == 0) continue;
    const std::size_t run = memory_.levels[level].entries_at(replica_.manifest()[level].place.slot);
    fetcher_.runs(run * sizeof(Word) + extent.offset - extent.lead(),
                  writable(to, extent.padded()));
    pieces[level] = {to + extent.lead(), extent.size};
    to += extent.padded();
  }
  catch_up(pin);

  into.log.clear();
  log.copy({keys.from, plan.horizon(), keys.limit}, into.log);
  into.cursors.assign(1, Cursor(into.log));
  for (const std::string_view piece : pieces) {
    if (!piece.empty()) into.cursors.emplace_back(piece).skip_to(keys.from);
  }
}

}  // namespace farside::range
