// How the directory lets go of objects, frees their memory, and tells peers of poisoned objects.

#include <algorithm>

#include "core/live/directory_message.hpp"

namespace farside::core {

void Directory::free_name(const std::string& name, ClaimId claim, bool is_object) {
  const std::scoped_lock lock(mutex_);
  const auto found = names_.find(name);
  if (found == names_.end() || found->second != claim) return;
  names_.erase(found);
  if (!is_object) return;
  const std::string prefix = name + '/';
  auto part = names_.lower_bound(prefix);
  while (part != names_.end() && part->first.starts_with(prefix)) part = names_.erase(part);
}

void Directory::let_go(ClaimId claim) {
  const std::scoped_lock lock(mutex_);
  const auto found = claims_.find(claim);
  if (found == claims_.end()) return;
  std::map<ClaimId, Ranks> by_claim;  // nodes that build alike number their claims alike
  for (const auto& [rank, theirs] : std::exchange(found->second.counterparts, {})) {
    by_claim[theirs].push_back(rank);
  }
  for (const auto& [theirs, ranks] : by_claim) {
    mesh_.multicast_soon(ranks, Message{Message::kLetGo, {}, {.claim = theirs}}.encode());
  }
  drop_holder(claim, mesh_.rank());
}

void Directory::drop_holder(ClaimId claim, Rank holder) {
  const auto found = claims_.find(claim);
  if (found == claims_.end()) return;
  found->second.holders.erase(holder);
  if (found->second.holders.empty()) close_claim(claim);
}

void Directory::close_claim(ClaimId claim) {
  const auto closed = claims_.extract(claim);
  if (closed.mapped().start != 0) addresses_.give_back(closed.mapped().start);
  if (const std::optional<Block>& block = closed.mapped().block) arena_.free(*block);
  std::erase_if(given_up_, [&](const auto& attempt) { return attempt.second.claim == claim; });
  ++closed_claims_;
  detail::wake(sleepers_);
}

void Directory::poison(ClaimId claim, std::string_view cause, std::optional<Word> argument) {
  const std::scoped_lock lock(mutex_);
  const auto found = claims_.find(claim);
  if (found == claims_.end() || !found->second.poisons.try_emplace(argument, cause).second) return;
  any_poison_ = true;
  for (const auto& [rank, theirs] : found->second.counterparts) {
    mesh_.send(rank,
               Message{Message::kPoison, std::string(cause), {.claim = theirs}, argument}.encode());
  }
}

std::string Directory::poison_of(ClaimId claim, std::span<const Word> arguments) const {
  if (!any_poison_) return {};
  const std::scoped_lock lock(mutex_);
  const auto found = claims_.find(claim);
  if (found == claims_.end()) return {};
  const auto& poisons = found->second.poisons;
  auto poison = poisons.find(std::nullopt);
  if (poison == poisons.end() && !arguments.empty()) poison = poisons.find(arguments.front());
  return poison == poisons.end() ? std::string() : poison->second;
}

void Directory::on_shut_out(Rank rank) {
  const std::scoped_lock lock(mutex_);
  if (shut_out_.insert(rank).second) {
    const Message news = {.kind = Message::kShutOut, .argument = static_cast<Word>(rank)};
    mesh_.multicast(users(), news.encode());
  }
  for (auto claim = claims_.begin(); claim != claims_.end();) {
    if (claim->second.block && claim->second.holders.contains(rank)) lost_users_.insert(rank);
    drop_holder(claim++->first, rank);
  }
  note_changes(1);
}

void Directory::on_left(Rank rank) {
  const std::scoped_lock lock(mutex_);
  finished_.insert(rank);
  for (auto claim = claims_.begin(); claim != claims_.end();) drop_holder(claim++->first, rank);
  note_changes(1);
}

Ranks Directory::shut_out_ranks(Rank host) const {
  const std::scoped_lock lock(mutex_);
  if (host == mesh_.rank()) return {shut_out_.begin(), shut_out_.end()};
  const auto told = shut_out_by_.find(host);
  return told == shut_out_by_.end() ? Ranks() : Ranks(told->second.begin(), told->second.end());
}

Ranks Directory::lost_users() const {
  const std::scoped_lock lock(mutex_);
  return {lost_users_.begin(), lost_users_.end()};
}

bool Directory::is_abandoned(ClaimId claim) const {
  const std::scoped_lock lock(mutex_);
  return !claims_.contains(claim);
}

void Directory::stop_building() {
  mesh_.multicast_soon(mesh_.all_ranks(), Message{Message::kBuildsNoMore}.encode());
  std::vector<ClaimId> objects;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [id, claim] : claims_) {
      if (!claim.is_region) objects.push_back(id);
    }
  }
  for (const ClaimId id : objects) let_go(id);
}

Ranks Directory::finished_among(Peers ranks) const {
  const std::scoped_lock lock(mutex_);
  Ranks finished;
  std::ranges::copy_if(ranks, std::back_inserter(finished),
                       [&](Rank rank) { return finished_.contains(rank); });
  return finished;
}

void Directory::close(const Poll& poll) {
  mesh_.broadcast(Message{Message::kLetGoOfAll}.encode());
  std::unique_lock lock(mutex_);
  for (const auto& [name, attempt] : std::exchange(given_up_, {})) claims_.erase(attempt.claim);
  for (Ranks awaited; !(awaited = users()).empty();) wait_for_change(lock, poll, awaited);
}

Ranks Directory::users() const {
  std::vector<bool> is_user(static_cast<std::size_t>(mesh_.size()));
  for (const auto& [id, claim] : claims_) {
    if (!claim.block) continue;
    for (const Rank holder : claim.holders) is_user[holder] = holder != mesh_.rank();
  }
  Ranks ranks = mesh_.all_ranks();
  std::erase_if(ranks, [&](Rank rank) { return !is_user[rank]; });
  return ranks;
}

}  // namespace farside::core
