// Building: how declarations meet. Letting go is in release.cpp.

#include "core/live/directory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/ranks.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"

namespace farside::core {
namespace {

void write(base::Writer& out, const Announcement& announcement) {
  const Directions& directions = announcement.directions;
  out.number(announcement.claim).text(announcement.signature).text(announcement.participants);
  out.text(announcement.refusal).number(directions.segment).number(directions.segment_size);
  out.number(directions.offset).text(directions.descriptor);
}

Announcement read_announcement(Rank from, base::Reader& in) {
  return {from,
          in.number(),
          std::string(in.text()),
          std::string(in.text()),
          std::string(in.text()),
          {in.number(), in.number(), in.number(), std::string(in.text())}};
}

void check_agreement(const std::string& name, const Announcement& mine,
                     const std::vector<Announcement>& others) {
  for (const Announcement& other : others) {
    if (other.signature == mine.signature) continue;
    throw_disagreement(name, mine.rank, mine.signature, other.rank, other.signature);
  }
}

void check_no_refusal(const std::string& name, const std::vector<Announcement>& all) {
  for (const Announcement& one : all) {
    if (one.refusal.empty()) continue;
    throw ResourceError(fmt::format("rank {} cannot host \"{}\": {}", one.rank, name, one.refusal));
  }
}

}  // namespace

Directory::Enrolled Directory::enrol(const Declaration& declaration, const Watch& watch) {
  const std::string& name = declaration.name;
  std::unique_lock lock(mutex_);
  if (names_.contains(name)) throw_name_in_use(name, mesh_.rank());
  std::optional<Announcement> mine = resume(declaration);
  Enrolled enrolled{.claim = mine ? mine->claim : open_claim(declaration)};
  names_[name] = enrolled.claim;
  building_[name] = declaration.signature();
  lock.unlock();

  std::vector<Announcement> all;
  bool agreed = false;
  try {
    if (!mine) mine = prepare(declaration, enrolled.claim);
    all = gather(declaration, *mine, watch);
    all.insert(all.begin(), *mine);
    check_agreement(name, *mine, all);  // if these checks fail here, they fail on every participant
    check_no_refusal(name, all);
    agreed = true;

    enrolled.starts.resize(declaration.hosts.empty() ? 0 : static_cast<std::size_t>(mesh_.size()));
    std::vector<std::pair<Rank, ClaimId>> counterparts;
    for (const Announcement& one : all) {
      if (one.directions.segment != 0) {
        enrolled.starts[static_cast<std::size_t>(one.rank)] =
            windows_.follow(one.rank, one.directions);
      }
      if (one.rank != mine->rank) counterparts.emplace_back(one.rank, one.claim);
    }
    lock.lock();
    building_.erase(name);
    Claim& claim = claims_.at(enrolled.claim);
    claim.counterparts = std::move(counterparts);
    if (claim.block) enrolled.local = claim.block->place;
    return enrolled;
  } catch (...) {
    if (!lock) lock.lock();
    building_.erase(name);
    names_.erase(name);
    if (mine && all.empty()) {
      given_up_[name] = *mine;
    } else if (const auto claim = claims_.extract(enrolled.claim)) {
      // Memory that a peer may be using is never reused.
      if (claim.mapped().block && !agreed) arena_.free(*claim.mapped().block);
    }
    throw;
  }
}

/// A peer may have met an attempt just as this node gave it up. So the next attempt offers the same
/// claim and the same memory.
std::optional<Announcement> Directory::resume(const Declaration& declaration) {
  const auto earlier = given_up_.extract(declaration.name);
  if (!earlier) return std::nullopt;
  if (earlier.mapped().signature == declaration.signature()) return earlier.mapped();
  claims_.erase(earlier.mapped().claim);
  return std::nullopt;
}

ClaimId Directory::open_claim(const Declaration& declaration) {
  claims_[++last_claim_] = {
      .is_region = !declaration.hosts.empty(),
      .holders = {declaration.participants.begin(), declaration.participants.end()}};
  for (const Rank rank : buried_) claims_[last_claim_].holders.erase(rank);
  return last_claim_;
}

Announcement Directory::prepare(const Declaration& declaration, ClaimId claim) {
  Announcement mine{.rank = mesh_.rank(),
                    .claim = claim,
                    .signature = declaration.signature(),
                    .participants = base::format_ranks(declaration.participants)};
  if (std::ranges::binary_search(declaration.hosts, mine.rank)) {
    try {
      const Block block =
          arena_.allocate(declaration.bytes, declaration.alignment, declaration.hosts);
      mine.directions = arena_.directions_to(block);
      const std::scoped_lock lock(mutex_);
      claims_.at(claim).block = block;
    } catch (const ResourceError& error) {
      mine.refusal = error.what();
    }
  }
  return mine;
}

/// Waits for every other participant, even after a mismatch, so that all of them see it and the
/// name's next use starts in step.
std::vector<Announcement> Directory::gather(const Declaration& declaration,
                                            const Announcement& mine, const Watch& watch) {
  base::Writer out = start(Message::kAnnounce);
  write(out.text(declaration.name), mine);
  const std::string message = out.take();
  for (const Rank rank : declaration.participants) mesh_.send(rank, message);

  std::unique_lock lock(mutex_);
  try {
    for (Ranks missing; !(missing = still_missing(declaration, mine)).empty();) {
      nap(lock, watch, missing);
    }
    return take_arrived(declaration, {});
  } catch (...) {
    // Those that agree stay, for the next attempt: their senders may still be waiting.
    const std::vector<Announcement> differing = take_arrived(declaration, mine.signature);
    const std::string withdrawal =
        start(Message::kWithdraw).text(declaration.name).number(mine.claim).take();
    for (const Rank rank : declaration.participants) {
      if (std::ranges::count(differing, rank, &Announcement::rank) == 0)
        mesh_.send(rank, withdrawal);
    }
    check_agreement(declaration.name, mine, differing);  // the likelier cause
    throw;
  }
}

Ranks Directory::still_missing(const Declaration& declaration, const Announcement& mine) {
  const Inbox& inbox = inboxes_[declaration.name];
  Ranks missing;
  for (const Rank rank : declaration.participants) {
    if (const auto from = inbox.find(rank); from != inbox.end()) {
      // If the lists differ, some of those on this one may never come.
      const Announcement& other = from->second.front();
      if (other.participants != mine.participants) check_agreement(declaration.name, mine, {other});
    } else if (finished_.contains(rank)) {
      throw UsageError(
          fmt::format("rank {} finished without building \"{}\"; build it on every participant, "
                      "or list the participants in its options",
                      rank, declaration.name));
    } else if (rank != mine.rank) {
      missing.push_back(rank);
    }
  }
  return missing;
}

std::vector<Announcement> Directory::take_arrived(const Declaration& declaration,
                                                  std::string_view except) {
  std::vector<Announcement> arrived;
  Inbox& inbox = inboxes_[declaration.name];
  for (const Rank rank : declaration.participants) {
    const auto from = inbox.find(rank);
    if (from == inbox.end() || from->second.front().signature == except) continue;
    arrived.push_back(std::move(from->second.front()));
    from->second.pop_front();
    if (from->second.empty()) inbox.erase(from);
  }
  if (inbox.empty()) inboxes_.erase(declaration.name);
  return arrived;
}

std::string Directory::in_progress() const {
  const std::scoped_lock lock(mutex_);
  std::string text;
  for (const auto& [name, signature] : building_) {
    text += fmt::format("{}\"{}\" as {}", text.empty() ? "" : " and ", name, signature);
  }
  return text;
}

void Directory::on_message(Rank from, std::string_view message) {
  base::Reader in(message);
  const std::scoped_lock lock(mutex_);
  switch (static_cast<Message>(in.number())) {
    case Message::kAnnounce: {
      const std::string name(in.text());
      Announcement one = read_announcement(from, in);
      if (met_already_.erase({from, one.claim}) == 0)
        inboxes_[name][from].push_back(std::move(one));
      break;
    }
    case Message::kWithdraw: {
      Inbox& inbox = inboxes_[std::string(in.text())];
      const ClaimId claim = in.number();
      const auto is_it = [&](const Announcement& one) { return one.claim == claim; };
      if (std::erase_if(inbox[from], is_it) == 0) met_already_.emplace(from, claim);
      if (inbox[from].empty()) inbox.erase(from);
      break;
    }
    case Message::kLetGo:
      drop_holder(in.number(), from);
      break;
    case Message::kBuildsNoMore:
      finished_.insert(from);
      break;
    case Message::kLetGoOfAll:
      for (auto claim = claims_.begin(); claim != claims_.end();) drop_holder(claim++->first, from);
      break;
  }
  ++changes_;
  changed_.notify_all();
}

void Directory::wake() {
  const std::scoped_lock lock(mutex_);
  ++changes_;
  changed_.notify_all();
}

void Directory::nap(std::unique_lock<std::mutex>& lock, const Watch& watch, const Ranks& awaited) {
  const std::uint64_t seen = changes_;
  lock.unlock();
  try {
    watch(awaited);
  } catch (...) {
    lock.lock();
    if (changes_ == seen) throw;
    return;  // what was awaited may have come just before the trouble did
  }
  lock.lock();
  changed_.wait_for(lock, std::chrono::milliseconds(50), [&] { return changes_ != seen; });
}

base::Writer Directory::start(Message message) {
  base::Writer out;
  out.number(static_cast<std::uint64_t>(message));
  return out;
}

}  // namespace farside::core
