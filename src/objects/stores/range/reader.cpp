#include "objects/stores/range/reader.hpp"

#include <algorithm>

#include "objects/stores/range/plan.hpp"

namespace farside::range {
namespace {

std::string successor_of(std::string_view key) { return std::string(key) + '\0'; }

/// What precedes `key` in a run. `piece` has the bytes of `extent`, which does not end before it.
Tally tally_before(std::string_view key, const Index& run, const Extent& extent,
                   std::string_view piece) {
  const Tally& block = run.before(std::max<std::size_t>(run.lower_bound(key), 1) - 1);
  Tally tally = block.bytes > extent.before.bytes ? block : extent.before;
  for (Cursor it(piece.substr(tally.bytes - extent.before.bytes));
       !it.is_done() && precedes(it.key(), key); it.next()) {
    tally.bytes += it.entry().size();
    ++(it.entry().is_tombstone() ? tally.tombstones : tally.values);
  }
  return tally;
}

}  // namespace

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
  plan(keys, pin.marks() - log.tombstones(), into);
  request_pieces(into);
  catch_up(pin);

  into.version = replica_.version();
  for (Excerpt::Section& section : std::span(into.room).first(into.sections)) {
    section.log.clear();
    log.copy({section.from, section.before, keys.limit}, section.log);
    section.cursors.assign(1, Cursor(section.log));
    for (const std::string_view piece : section.pieces) {
      if (!piece.empty()) section.cursors.emplace_back(piece).skip_to(section.from);
    }
  }
}

/// A gap that starts within the scan begins a new section.
void Reader::plan(const KeyRange& keys, std::size_t unseen, Excerpt& into) const {
  const auto plan_of = [&](const KeyRange& part, const Gap* gap) {
    return Plan(part, replica_.indexes(), replica_.log(), unseen, gap);
  };
  const auto add_section = [&](std::string_view from, const Plan& plan) {
    if (into.sections == into.room.size()) into.room.emplace_back();
    Excerpt::Section& section = into.room[into.sections++];
    section.from = from;
    section.before = plan.horizon();
    for (std::size_t level = 0; level < memory_.levels.size(); ++level) {
      section.extents[level] = plan.extent(level);
    }
  };
  into.sections = 0;
  Gaps::Found found = replica_.gaps().find(keys.from);
  const Plan whole = plan_of(keys, found.gap);
  std::string_view from = keys.from;
  while (found.next && is_within(*found.next, whole.horizon())) {
    const Plan part = plan_of({from, found.next, keys.limit}, found.gap);
    add_section(from, part);
    if (part.horizon() != found.next) return;  // it fills the limit
    from = *found.next;
    found = replica_.gaps().find(from);
  }
  if (into.sections == 0) return add_section(from, whole);
  add_section(from, plan_of({from, whole.horizon(), keys.limit}, found.gap));
}

void Reader::request_pieces(Excerpt& into) {
  const std::size_t levels = memory_.levels.size();
  const std::span<Excerpt::Section> sections = std::span(into.room).first(into.sections);
  std::size_t bytes = 0;
  for (const Excerpt::Section& section : sections) {
    for (const Extent& extent : std::span(section.extents).first(levels)) bytes += extent.padded();
  }
  if (into.runs.size() < bytes) into.runs = std::vector<char>(bytes);

  char* to = into.runs.data();
  for (Excerpt::Section& section : sections) {
    for (std::size_t level = 0; level < levels; ++level) {
      const Extent& extent = section.extents[level];
      section.pieces[level] = {};
      if (extent.size == 0) continue;
      const std::size_t run =
          memory_.levels[level].entries_at(replica_.manifest()[level].place.slot);
      fetcher_.runs(run * sizeof(Word) + extent.before.bytes - extent.lead(),
                    writable(to, extent.padded()));
      section.pieces[level] = {to + extent.lead(), extent.size};
      to += extent.padded();
    }
  }
}

void Reader::remember(const Excerpt& excerpt, const Excerpt::Streak& streak,
                      const Excerpt::Section& section) {
  if (excerpt.version != replica_.version()) return;  // the visitor has called the store
  std::string start = streak.after ? successor_of(*streak.after) : excerpt.room.front().from;
  const std::string end = successor_of(streak.last);
  const std::span<const Index> runs = replica_.indexes();
  const auto is_long = [&](const Index& run) {
    return run.lower_bound(end) - run.lower_bound(start) >= kLeastGap;
  };
  if (std::ranges::none_of(runs, is_long)) return;

  Gap gap;
  for (std::size_t level = 0; level < runs.size(); ++level) {
    gap[level] = {end,
                  tally_before(end, runs[level], section.extents[level], section.pieces[level])};
  }
  replica_.gaps().add(std::move(start), std::move(gap));
}

}  // namespace farside::range
