#include "check/builds.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "check/hash.hpp"
#include "core/misuse.hpp"

namespace farside::checker {

Word Builds::join(Rank rank, const Segment& segment) {
  const Build& build = std::get<Build>(segment.detail);
  const core::Declaration& mine = build.declaration;
  const Word me = Word{1} << rank;
  are_fixed_ &= !build.follows_an_answer;

  Word key = build.key;
  auto entry = entries_.begin();
  for (; entry != entries_.end(); ++entry) {
    const core::Declaration& theirs = entry->build->declaration;
    if (theirs.name != mine.name) continue;
    if ((entry->held & me) != 0) core::throw_name_in_use(mine.name, rank);
    if ((entry->awaited & me) == 0) {
      if (entry->build->key == build.key) key = mix(key, 0);
      continue;
    }
    if (theirs.kind == mine.kind && theirs.participants == mine.participants &&
        theirs.hosts == mine.hosts)
      break;
    core::throw_disagreement(mine.name.empty() ? "the job" : mine.name, rank, mine.signature(),
                             entry->first_builder, theirs.signature());
  }
  if (entry == entries_.end()) {
    entry = entries_.insert(entry, {&segment, &build, key, rank, build.participants, 0});
  }
  entry->awaited &= ~me;
  if (!mine.name.empty()) entry->held |= me;
  arrivals_.push_back({rank, static_cast<std::size_t>(entry - entries_.begin()), &segment});
  return entry->key;
}

void Builds::check_name(Rank rank, const Segment& segment,
                        const std::function<bool(const Segment&)>& comes_first) const {
  const std::string& name = std::get<Build>(segment.detail).declaration.name;
  for (const Arrival& departure : departures_) {
    if (departure.rank == rank && departure.segment->thread != segment.thread &&
        entries_[departure.entry].build->declaration.name == name &&
        !comes_first(*departure.segment))
      core::throw_name_in_use(name, rank);
  }
}

void Builds::let_go(Rank rank, Word key, const Segment& segment) {
  const Word me = Word{1} << rank;
  Entry& entry = *std::ranges::find(entries_, key, &Entry::key);
  const bool was_held = (std::exchange(entry.held, entry.held & ~me) & me) != 0;
  if (was_held)
    departures_.push_back({rank, static_cast<std::size_t>(&entry - entries_.data()), &segment});
  if (!was_held || !entry.build->declaration.hosts.empty()) return;
  const std::string& whole = entry.build->declaration.name;
  for (Entry& other : entries_) {
    const std::string& name = other.build->declaration.name;
    if (name.starts_with(whole) && name[whole.size()] == '/') other.held &= ~me;
  }
}

std::optional<std::string> Builds::unfinished(const Sites& sites) const {
  const auto entry = std::ranges::find_if(entries_, &Entry::awaited);
  if (entry == entries_.end()) return std::nullopt;
  const std::string& name = entry->build->declaration.name;
  const int missing = std::countr_zero(entry->awaited);
  if (name.empty()) {
    return fmt::format("rank {} waits to start a job, which rank {} never joins",
                       entry->first_builder, missing);
  }
  return fmt::format(
      "{}: rank {} waits to build \"{}\", which rank {} never builds; build it on every "
      "participant, "
      "in the same order, or list the participants in its options",
      sites.line(entry->first->site()).text, entry->first_builder, name, missing);
}

std::optional<std::string> Builds::out_of_order(const Sites& sites) const {
  std::vector<Arrival> left = arrivals_;
  for (std::size_t before = 0; before != left.size();) {
    before = left.size();
    Word waiting = 0;
    std::vector<Word> arrived(entries_.size());
    for (const Arrival& arrival : left) {
      arrived[arrival.entry] |= Word{1} << arrival.rank & ~waiting;
      waiting |= Word{1} << arrival.rank;
    }
    std::erase_if(left, [&](const Arrival& it) {
      return arrived[it.entry] == entries_[it.entry].build->participants;
    });
  }
  if (left.empty()) return std::nullopt;

  // As it really goes: each node gets as far as its first build that is left.
  Builds stuck;
  Word waiting = 0;
  for (const Arrival& arrival : left) {
    const Word bit = Word{1} << arrival.rank;
    if ((std::exchange(waiting, waiting | bit) & bit) == 0)
      stuck.join(arrival.rank, *arrival.segment);
  }
  return stuck.unfinished(sites);
}

}  // namespace farside::checker
