#include "objects/memory/rome/departures.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "farside/objects/rome.hpp"

namespace farside::rome {
namespace {

constexpr Word kCountMask = (Word{1} << kCountBits) - 1;

}  // namespace

Departures::Departures(Node& node, const Records& records, LocalSpan<Word> words,
                       std::function<Ranks()> dead, Where where)
    : dead_(std::move(dead)),
      records_(records),
      words_(words),
      accounts_(node, records.slots + 1, where),
      sightings_(node, records.are_announced() ? records.most() : 1, where) {}

/// Whoever arrived in the slot had announced that, so it is sighted now at the latest. One that is
/// sighted for the first time announced after the move before, and so arrived in no older version.
void Departures::retire(std::size_t slot, Word version, Word arrivals) {
  const Local<Account> gate = accounts_.local(records_.slots);
  const Word entered = arrivals - gate.member(&Account::arrivals).load();
  const Local<Account> account = accounts_.local(slot);
  account.store({version, account.member(&Account::arrivals).load() + entered});
  gate.store({version + 1, arrivals});
  if (!records_.are_announced()) return;

  for (std::size_t record = 0, taken = records_taken(); record < taken; ++record) {
    const Announcement latest = announcement(record);
    const Local<Sighting> sighting = sightings_.local(record);
    if (latest != sighting.member(&Sighting::announcement).load()) {
      sighting.store({latest, version, kNever});
    }
  }
}

bool Departures::have_left(std::size_t slot) {
  if (is_balanced(slot)) return true;
  const Ranks dead = dead_();
  if (dead.empty()) return false;
  if (!records_.are_announced()) return true;  // the only one that reads
  if (note_deaths(dead, accounts_.local(slot).load().version)) write_off();
  return is_balanced(slot);
}

/// Departures only count up, so a sum that is taken while readers leave can only fall short. A hold
/// begins in one word with a departure, so a sum that has them all also has every hold.
bool Departures::is_balanced(std::size_t slot) const {
  Visits sum;
  for (std::size_t record = 0, taken = records_taken(); record < taken; ++record) {
    const Visits each = visits(record, slot);
    sum.departures += each.departures;
    sum.holds += each.holds;
  }
  const Word arrivals = accounts_.local(slot).member(&Account::arrivals).load();
  return ((arrivals - sum.departures) & kCountMask) == 0 && sum.holds == 0;
}

/// Ends the holds of the dead. True if one of them may have arrived at `version`.
bool Departures::note_deaths(const Ranks& dead, Word version) {
  bool may_have_arrived = false;
  for (std::size_t record = 0, taken = records_taken(); record < taken; ++record) {
    const Announcement last = announcement(record);
    if (!std::ranges::binary_search(dead, last.rank_plus_one - 1)) continue;
    Sighting sighting = sightings_.local(record).load();
    if (sighting.announcement != last) sighting = {last, current_version(), kNever};
    if (sighting.until == kNever) {
      sighting.until = current_version() + 1;
      sightings_.local(record).store(sighting);
      for (std::size_t slot = 0; slot < records_.slots; ++slot) {
        const Visits ended = {.departures = visits(record, slot).departures};
        words_[records_.visits(record, slot)].store(std::bit_cast<Word>(ended));
      }
    }
    may_have_arrived |= version < sighting.until;
  }
  return may_have_arrived;
}

/// Also counts the departures that each slot lacks. Each of an old slot's is some suspect's.
std::vector<Departures::Suspect> Departures::find_suspects(std::vector<Word>& missing) const {
  const std::size_t slots = records_.slots;
  const std::size_t current = words_[Records::kGate].load() % RawRome::kMaxVersions;
  for (std::size_t slot = 0; slot < slots; ++slot) {
    missing.push_back(accounts_.local(slot).load().arrivals);
  }
  std::vector<Suspect> suspects;
  for (std::size_t record = 0, taken = records_taken(); record < taken; ++record) {
    std::uint32_t departed = 0;
    // The current slot first, or a later departure from it could pass for the sighted one.
    for (std::size_t step = 0; step < slots; ++step) {
      const std::size_t slot = (current + step) % slots;
      const std::uint32_t departures = visits(record, slot).departures;
      departed += departures;
      missing[slot] = (missing[slot] - departures) & kCountMask;
    }
    const Sighting sighting = sightings_.local(record).load();
    if (sighting.announcement.arrival == departed + 1) suspects.push_back({record, sighting});
  }
  missing[current] = 0;
  return suspects;
}

/// Goes through the slots from the oldest version on, and gathers the suspects that may be in them.
/// When as many departures are missing as there are such suspects, those are in no later slot. So a
/// living reader that stalls does not shield the dead that came after it.
void Departures::write_off() {
  std::vector<Word> missing;
  std::vector<Suspect> suspects = find_suspects(missing);
  std::vector<std::size_t> slots(records_.slots);
  std::iota(slots.begin(), slots.end(), 0);
  std::erase_if(slots, [&](std::size_t slot) { return missing[slot] == 0; });
  std::ranges::sort(slots, {}, [&](std::size_t it) { return accounts_.local(it).load().version; });

  const auto is_dead = [](const Suspect& it) { return it.sighting.until != kNever; };
  std::vector<Suspect> gathered;
  Word owed = 0;
  for (const std::size_t slot : slots) {
    const Account account = accounts_.local(slot).load();
    const auto here = std::ranges::partition(suspects, [&](const Suspect& it) {
      return account.version < it.sighting.since || account.version >= it.sighting.until;
    });
    gathered.insert(gathered.end(), here.begin(), here.end());
    suspects.erase(here.begin(), here.end());
    owed += missing[slot];

    const bool all_dead = std::ranges::all_of(gathered, is_dead);
    if (all_dead) accounts_.local(slot).store({account.version, account.arrivals - missing[slot]});
    if (owed != gathered.size()) continue;
    for (const Suspect& found : gathered) {
      if (all_dead) sightings_.local(found.record).member(&Sighting::until).store(0);
    }
    gathered.clear();
    owed = 0;
  }
}

Visits Departures::visits(std::size_t record, std::size_t slot) const {
  return std::bit_cast<Visits>(words_[records_.visits(record, slot)].load());
}

Announcement Departures::announcement(std::size_t record) const {
  return std::bit_cast<Announcement>(words_[records_.announcement(record)].load());
}

Word Departures::current_version() const {
  return accounts_.local(records_.slots).member(&Account::version).load();
}

}  // namespace farside::rome
