// The directory's other half: letting go.

#include "core/live/directory.hpp"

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
  for (const auto& [rank, theirs] : std::exchange(found->second.counterparts, {})) {
    mesh_.send(rank, start(Message::kLetGo).number(theirs).take());
  }
  drop_holder(claim, mesh_.rank());
}

void Directory::drop_holder(ClaimId claim, Rank holder) {
  const auto found = claims_.find(claim);
  if (found == claims_.end()) return;
  found->second.holders.erase(holder);
  if (!found->second.holders.empty()) return;
  if (const std::optional<Block>& block = found->second.block) arena_.free(*block);
  claims_.erase(found);
}

void Directory::bury(Rank rank) {
  const std::scoped_lock lock(mutex_);
  buried_.insert(rank);
  for (auto claim = claims_.begin(); claim != claims_.end();) {
    if (claim->second.block && claim->second.holders.contains(rank)) lost_users_.insert(rank);
    drop_holder(claim++->first, rank);
  }
  ++changes_;
  changed_.notify_all();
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
  broadcast(Message::kBuildsNoMore);
  std::vector<ClaimId> objects;
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [id, claim] : claims_) {
      if (!claim.is_region) objects.push_back(id);
    }
  }
  for (const ClaimId id : objects) let_go(id);
}

std::optional<Rank> Directory::first_finished(Peers ranks) const {
  const std::scoped_lock lock(mutex_);
  for (const Rank rank : ranks) {
    if (finished_.contains(rank)) return rank;
  }
  return std::nullopt;
}

void Directory::close(const Watch& watch) {
  broadcast(Message::kLetGoOfAll);
  std::unique_lock lock(mutex_);
  for (const auto& [name, attempt] : given_up_) claims_.erase(attempt.claim);
  for (;;) {
    std::set<Rank> users;
    for (const auto& [id, claim] : claims_) {
      if (claim.block) users.insert(claim.holders.begin(), claim.holders.end());
    }
    users.erase(mesh_.rank());
    if (users.empty()) return;
    nap(lock, watch, {users.begin(), users.end()});
  }
}

void Directory::broadcast(Message message) {
  const std::string bytes = start(message).take();
  for (Rank rank = 0; rank < mesh_.size(); ++rank) mesh_.send(rank, bytes);
}

}  // namespace farside::core
