#include "objects/stores/range/compaction.hpp"
#include <algorithm>

#include "objects/stores/range/merge.hpp"
#include "objects/stores/range/run.hpp"

namespace farside::range {

RunSlots::RunSlots(PartitionMemory& memory, LocalSpan<VersionSlots> versions)
    : levels_(memory.levels), versions_(versions) {
  for (std::size_t index = 0; index < versions.size(); ++index) {
    const VersionSlots version_slots = versions[index].load();
    if (version_slots.version == 0) break;
    if (memory.rome.is_in_use(version_slots.version)) in_use_.push_back(version_slots);
  }
}

std::optional<std::size_t> RunSlots::find_free(std::size_t level) const {
  for (std::size_t slot = 0; slot < levels_[level].slots; ++slot) {
    const auto is_there = [&](const VersionSlots& it) { return it.slots[level] == slot + 1; };
    if (std::ranges::none_of(in_use_, is_there)) return slot;
  }
  return std::nullopt;
}

void RunSlots::record(Word version, const Manifest& manifest) {
  VersionSlots& version_slots = in_use_.emplace_back(VersionSlots{version, {}});
  for (std::size_t level = 0; level < levels_.size(); ++level) {
    const RunLocation place = manifest[level].place;
    if (place) version_slots.slots[level] = static_cast<std::uint8_t>(place.slot + 1);
  }
  if (in_use_.size() < versions_.size()) in_use_.emplace_back();
  versions_.store(in_use_);
}

Compaction::Compaction(PartitionMemory& memory, const PartitionCache& current)
    : memory_(memory), current_(current) {
  log_.reserve(current.log().size());
  current.log().copy({}, log_);
  for (std::size_t level = 0; level < memory.levels.size(); ++level) {
    if (current.manifest()[level].place) oldest_ = level;
  }
}

template <class Take>
void Compaction::merge_through(std::size_t last, std::string_view newest, Take take) const {
  std::array<std::string, kMaxLevels> windows;
  std::vector<Cursor> cursors = {Cursor(newest), Cursor(log_)};
  cursors.reserve(cursors.size() + last + 1);
  for (std::size_t level = 0; level <= last; ++level) {
    const std::size_t at = memory_.levels[level].entries_at(current_.manifest()[level].place.slot);
    const std::size_t bytes = current_.indexes()[level].total().bytes;
    cursors.emplace_back(memory_.runs.local_span().bytes().subspan(at * sizeof(Word), bytes),
                         windows[level]);
  }
  merge(cursors, [&](Entry entry) {
    // A tombstone that reaches the oldest run has nothing left to hide.
    if (!entry.is_tombstone() || last < oldest_) take(entry);
    return true;
  });
}

std::size_t Compaction::count_live_bytes() const {
  std::size_t bytes = 0;
  merge_through(oldest_, {}, [&](Entry entry) { bytes += entry.size(); });
  return bytes;
}

bool Compaction::run(Entry write, RunSlots& slots, std::size_t index_spacing) const {
  for (std::size_t level = least_level(write); level < memory_.levels.size(); ++level) {
    const std::optional<std::size_t> slot = slots.find_free(level);
    if (!slot) continue;
    const Word version = current_.version() + 1;
    Manifest manifest = current_.manifest();
    std::fill_n(manifest.begin(), level + 1, Run{});
    const RunLocation place = build(write, level, *slot, index_spacing);
    if (place) manifest[level] = {version, place};
    slots.record(version, manifest);
    publish(manifest);
    return true;
  }
  return false;
}

/// The first level that is sure to hold the merge. The last always does, since the live entries fit
/// it. Scans must fetch tombstones and what they hide, so many tombstones call for a merge of all.
std::size_t Compaction::least_level(Entry write) const {
  const std::span<const Index> runs = current_.indexes();
  std::size_t tombstones = current_.log().tombstones();
  for (const Index& run : runs) tombstones += run.total().tombstones;
  const std::size_t floor =
      tombstones * Levels::kFanOut > runs[oldest_].total().values ? oldest_ : 0;

  std::size_t bytes = write.size() + log_.size();
  for (std::size_t level = 0; level + 1 < runs.size(); ++level) {
    bytes += runs[level].total().bytes;
    if (level >= floor && bytes <= memory_.levels[level].capacity) return level;
  }
  return runs.size() - 1;
}

RunLocation Compaction::build(Entry write, std::size_t level, std::size_t slot,
                              std::size_t index_spacing) const {
  const Levels::Level& shape = memory_.levels[level];
  const LocalSpan<Word> words = memory_.runs.local_span();
  RunBuilder builder(words.subspan(shape.index_at(slot), shape.index_words),
                     words.subspan(shape.entries_at(slot), shape.entry_words), index_spacing);
  merge_through(level, write.bytes(), [&](Entry entry) { builder.add(entry); });
  return RunLocation::of(slot, builder.finish(), current_.version() + 1);
}

/// The CPU's stores become visible in order, so the run is whole before a reader can find it.
void Compaction::publish(const Manifest& manifest) const {
  const std::size_t levels = memory_.levels.size();
  for (std::size_t level = 0; level < levels; ++level) {
    if (manifest[level].id == current_.manifest()[level].id) continue;
    memory_.hints.local(level).store(manifest[level].place);
  }
  memory_.rome.compact(std::as_bytes(std::span(manifest).first(levels)));
}

}  // namespace farside::range
