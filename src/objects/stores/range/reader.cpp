// A remote read of a partition takes two round trips, or three after a compaction.
//
// 1. It pins the current version, and gets the header of the one that this thread read last, which
//    has the length of its log.
// 2. If the two differ, it gets the new header, the manifest, and the indexes of the new runs.
// 3. It looks the range up in its cached indexes, and gets those blocks and the log's new tail.
//
// It then releases the pin, and merges its copies.

#include "objects/stores/range/reader.hpp"

#include <algorithm>

#include "objects/stores/range/scan_plan.hpp"

namespace farside::range {
namespace {

std::string successor_of(std::string_view key) { return std::string(key) + '\0'; }

/// The position of `key` in a run. `piece` has the bytes of `extent`, which reaches that far.
RunPosition position_of(std::string_view key, const Index& run, const RunExtent& extent,
                        std::string_view piece) {
  const RunPosition& block = run.before(std::max<std::size_t>(run.lower_bound(key), 1) - 1);
  RunPosition position = block.bytes > extent.before.bytes ? block : extent.before;
  for (Cursor it(piece.substr(position.bytes - extent.before.bytes));
       !it.is_done() && precedes(it.key(), key); it.next()) {
    position.bytes += it.entry().size();
    ++(it.entry().is_tombstone() ? position.tombstones : position.values);
  }
  return position;
}

}  // namespace

const PartitionCache& Reader::current() {
  catch_up(pin_and_follow());
  return cache_;
}

RomePin Reader::pin_and_follow() {
  Hints hints = {};
  RomePin pin = fetcher_.pin(hints);
  cache_.follow(pin, hints, fetcher_);
  return pin;
}

void Reader::catch_up(const RomePin& pin) {
  cache_.request_tail(pin, fetcher_);
  fetcher_.finish();
  cache_.add_tail();
}

void Reader::copy(const KeyRange& keys, ScanCopy& into) {
  const RomePin pin = pin_and_follow();
  const SortedLog& log = cache_.log();
  plan(keys, pin.marks() - log.tombstones(), into);
  request_pieces(into);
  catch_up(pin);

  into.version = cache_.version();
  for (ScanCopy::Section& section : std::span(into.sections).first(into.section_count)) {
    section.log.clear();
    log.copy({section.from, section.before, keys.limit}, section.log);
    section.cursors.assign(1, Cursor(section.log));
    for (const std::string_view piece : section.pieces) {
      if (!piece.empty()) section.cursors.emplace_back(piece).skip_to(section.from);
    }
  }
}

/// Cuts the scan into sections: each gap that starts within it begins a new one.
void Reader::plan(const KeyRange& keys, std::size_t unseen, ScanCopy& into) const {
  const auto plan_of = [&](const KeyRange& part, const Gap* gap) {
    return ScanPlan(part, cache_.indexes(), cache_.log(), unseen, gap);
  };
  const auto add_section = [&](std::string_view from, const ScanPlan& plan) {
    if (into.section_count == into.sections.size()) into.sections.emplace_back();
    ScanCopy::Section& section = into.sections[into.section_count++];
    section.from = from;
    section.before = plan.end_key();
    for (std::size_t level = 0; level < memory_.levels.size(); ++level) {
      section.extents[level] = plan.extent(level);
    }
  };
  into.section_count = 0;
  Gaps::Found found = cache_.gaps().find(keys.from);
  const ScanPlan whole = plan_of(keys, found.gap);
  std::string_view from = keys.from;
  while (found.next && is_within(*found.next, whole.end_key())) {
    const ScanPlan part = plan_of({from, found.next, keys.limit}, found.gap);
    add_section(from, part);
    if (part.end_key() != found.next) return;  // it fills the limit
    from = *found.next;
    found = cache_.gaps().find(from);
  }
  if (into.section_count == 0) return add_section(from, whole);
  add_section(from, plan_of({from, whole.end_key(), keys.limit}, found.gap));
}

void Reader::request_pieces(ScanCopy& into) {
  const std::size_t levels = memory_.levels.size();
  const std::span<ScanCopy::Section> sections = std::span(into.sections).first(into.section_count);
  std::size_t bytes = 0;
  for (const ScanCopy::Section& section : sections) {
    for (const RunExtent& extent : std::span(section.extents).first(levels))
      bytes += extent.padded();
  }
  if (into.runs.size() < bytes) into.runs = std::vector<char>(bytes);

  char* to = into.runs.data();
  for (ScanCopy::Section& section : sections) {
    for (std::size_t level = 0; level < levels; ++level) {
      const RunExtent& extent = section.extents[level];
      section.pieces[level] = {};
      if (extent.size == 0) continue;
      const std::size_t run = memory_.levels[level].entries_at(cache_.manifest()[level].place.slot);
      fetcher_.runs(run * sizeof(Word) + extent.before.bytes - extent.lead(),
                    writable(to, extent.padded()));
      section.pieces[level] = {to + extent.lead(), extent.size};
      to += extent.padded();
    }
  }
}

void Reader::remember(const ScanCopy& copied, const ScanCopy::Streak& streak,
                      const ScanCopy::Section& section) {
  if (copied.version != cache_.version()) return;  // the visitor has called the store
  std::string start = streak.after ? successor_of(*streak.after) : copied.sections.front().from;
  const std::string end = successor_of(streak.last);
  const std::span<const Index> runs = cache_.indexes();
  const auto is_long = [&](const Index& run) {
    return run.lower_bound(end) - run.lower_bound(start) >= kMinGap;
  };
  if (std::ranges::none_of(runs, is_long)) return;

  Gap gap;
  for (std::size_t level = 0; level < runs.size(); ++level) {
    gap[level] = {end,
                  position_of(end, runs[level], section.extents[level], section.pieces[level])};
  }
  cache_.gaps().add(std::move(start), std::move(gap));
}

}  // namespace farside::range
