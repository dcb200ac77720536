// How the directory builds an object: each participant announces its declaration and waits for the
// others'. Letting go is in release.cpp.

#include "core/live/directory.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/text.hpp"
#include "core/live/directory_message.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"

namespace farside::core {
namespace {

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

Directory::Enrolled Directory::enrol(const Declaration& declaration, const Poll& poll) {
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
    all = gather(declaration, *mine, poll);
    all.insert(all.begin(), *mine);
    check_agreement(name, *mine, all);  // if these checks fail here, they fail on every participant
    check_no_refusal(name, all);
    agreed = true;

    lock.lock();
    building_.erase(name);
    Claim& claim = claims_.at(enrolled.claim);
    for (const Announcement& one : all) {
      if (one.rank != mine->rank) claim.counterparts.emplace_back(one.rank, one.claim);
    }
    if (claim.block) enrolled.local = claim.block->place;
    lock.unlock();

    enrolled.starts.resize(declaration.hosts.empty() ? 0 : static_cast<std::size_t>(mesh_.size()));
    for (const Announcement& one : all) {
      if (one.location.start == 0) continue;
      windows_.open(one.location, declaration.bytes);
      enrolled.starts[static_cast<std::size_t>(one.rank)] = one.location.start;
    }
    return enrolled;
  } catch (...) {
    if (lock.owns_lock()) lock.unlock();
    for (const detail::Address start : enrolled.starts) windows_.close(start);
    if (agreed) let_go(enrolled.claim);  // the others may have succeeded
    lock.lock();
    building_.erase(name);
    names_.erase(name);
    if (mine && all.empty()) {
      given_up_[name] = *mine;
      on_declined(enrolled.claim, mesh_.rank());
    } else if (!agreed) {
      close_claim(enrolled.claim);
    }
    throw;
  }
}

/// A peer may have accepted an attempt just as this node gave it up. So the next attempt offers the
/// same claim and the same memory.
std::optional<Announcement> Directory::resume(const Declaration& declaration) {
  auto earlier = given_up_.extract(declaration.name);
  if (!earlier || earlier.mapped().signature != declaration.signature()) return std::nullopt;
  Claim& claim = claims_.at(earlier.mapped().claim);
  for (const Rank rank : std::exchange(claim.declined, {})) {
    if (!shut_out_.contains(rank)) claim.holders.insert(rank);
  }
  earlier.mapped().attempt = ++claim.attempt;
  return earlier.mapped();
}

void Directory::on_declined(ClaimId claim, Rank holder) {
  claims_.at(claim).declined.insert(holder);
  drop_holder(claim, holder);
}

ClaimId Directory::open_claim(const Declaration& declaration) {
  claims_[++last_claim_] = {
      .is_region = !declaration.hosts.empty(),
      .holders = {declaration.participants.begin(), declaration.participants.end()}};
  for (const Rank rank : shut_out_) claims_[last_claim_].holders.erase(rank);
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
          declaration.on_demand
              ? arena_.reserve(declaration.bytes, declaration.alignment)
              : arena_.allocate(declaration.bytes, declaration.alignment, declaration.hosts);
      const std::scoped_lock lock(mutex_);
      Claim& hosted = claims_.at(claim);
      hosted.block = block;
      hosted.start = addresses_.take(block);
      mine.location = {hosted.start, arena_.locator_of(block, declaration.relaxed_ordering),
                       sleepers_locator_};
    } catch (const ResourceError& error) {
      mine.refusal = error.what();
    }
  }
  return mine;
}

/// Waits for every other participant, even after a mismatch, so that all of them see it and the
/// name's next use starts in step.
std::vector<Announcement> Directory::gather(const Declaration& declaration,
                                            const Announcement& mine, const Poll& poll) {
  mesh_.multicast(declaration.participants,
                  Message{Message::kAnnounce, declaration.name, mine}.encode());

  std::unique_lock lock(mutex_);
  try {
    for (Ranks missing; !(missing = still_missing(declaration, mine)).empty();) {
      wait_for_change(lock, poll, missing);
    }
    return take_arrived(declaration, {});
  } catch (...) {
    // Announcements that agree stay for the next attempt, since their senders may still be waiting.
    const std::vector<Announcement> differing = take_arrived(declaration, mine.signature);
    const Message withdrawal = {
        Message::kWithdraw, declaration.name, {.claim = mine.claim, .attempt = mine.attempt}};
    for (const Rank rank : declaration.participants) {
      if (std::ranges::count(differing, rank, &Announcement::rank) == 0) {
        mesh_.send(rank, withdrawal.encode());
      } else {
        on_declined(mine.claim, rank);  // it has refused the claim too
      }
    }
    check_agreement(declaration.name, mine, differing);  // the likelier cause
    throw;
  }
}

Ranks Directory::still_missing(const Declaration& declaration, const Announcement& mine) {
  const Inbox& inbox = inboxes_[declaration.name];
  Ranks missing;
  auto from = inbox.begin();
  for (const Rank rank : declaration.participants) {
    while (from != inbox.end() && from->first < rank) ++from;
    if (from != inbox.end() && from->first == rank) {
      // If the participants differ, a rank on this node's list may never announce, so throw now.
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
  auto news = base::decode<Message>(message);
  const ClaimId claim = news.about.claim;
  const std::scoped_lock lock(mutex_);
  switch (news.kind) {
    case Message::kAnnounce:
      news.about.rank = from;
      if (matched_already_.erase({from, claim}) == 0) {
        inboxes_[news.text][from].push_back(std::move(news.about));
      }
      break;
    case Message::kWithdraw:
      on_withdrawal(from, news);
      break;
    case Message::kDecline:
      if (claims_.contains(claim) && claims_[claim].attempt == news.about.attempt)
        on_declined(claim, from);
      break;
    case Message::kLetGo:
      drop_holder(claim, from);
      break;
    case Message::kPoison:
      if (claims_.contains(claim)) claims_[claim].poisons.try_emplace(news.argument, news.text);
      any_poison_ = true;
      detail::wake(sleepers_);
      break;
    case Message::kShutOut:
      shut_out_by_[from].insert(static_cast<Rank>(news.argument.value_or(0)));
      break;
    case Message::kBuildsNoMore:
      finished_.insert(from);
      break;
    case Message::kLetGoOfAll:
      for (auto held = claims_.begin(); held != claims_.end();) drop_holder(held++->first, from);
      break;
    default:
      throw Error("a control message is malformed: its kind is unknown");
  }
  note_changes(1);
}

void Directory::on_withdrawal(Rank from, const Message& message) {
  Inbox& inbox = inboxes_[message.text];
  const auto is_it = [&](const Announcement& one) { return one.claim == message.about.claim; };
  if (std::erase_if(inbox[from], is_it) == 0) {
    matched_already_.emplace(from, message.about.claim);
  } else {
    mesh_.send(from, Message{Message::kDecline, {}, message.about}.encode());
  }
  if (inbox[from].empty()) inbox.erase(from);
  if (inbox.empty()) inboxes_.erase(message.text);
}

void Directory::wake() {
  const std::scoped_lock lock(mutex_);
  note_changes(static_cast<std::uint64_t>(mesh_.size()));
}

void Directory::note_changes(std::uint64_t count) {
  changes_ += count;
  if (changes_ < wake_at_) return;
  wake_at_ = std::numeric_limits<std::uint64_t>::max();
  changed_.notify_all();
}

void Directory::wait_for_change(std::unique_lock<std::mutex>& lock, const Poll& poll,
                                const Ranks& awaited) {
  const std::uint64_t seen = changes_;
  lock.unlock();
  Deadline::duration limit = {};
  try {
    limit = poll(awaited);
  } catch (...) {
    lock.lock();
    if (changes_ == seen) throw;
    return;  // the awaited message may have arrived just before the error
  }
  lock.lock();
  // A message is needed from each awaited rank. If they are many, wake only when all may have come.
  constexpr std::size_t kFew = 16;
  const std::uint64_t enough = seen + (awaited.size() > kFew ? awaited.size() : 1);
  changed_.wait_for(lock, limit, [&] {
    if (changes_ < enough) wake_at_ = std::min(wake_at_, enough);
    return changes_ >= enough;
  });
}

}  // namespace farside::core
