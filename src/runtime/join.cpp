#include "runtime/join.hpp"

#include <sys/resource.h>

#include "base/system.hpp"
#include "membership/pmix/meet.hpp"
#include "membership/status.hpp"
#include "runtime/fabric_choice.hpp"
#include "runtime/fabrics.hpp"
#include "runtime/launcher.hpp"
#include "runtime/options.hpp"

namespace farside::runtime {
namespace {

/// Rank 0 has a connection from every node while the job starts, and a fabric may open one to each.
/// A small job leaves the limit alone, since a program that uses `select` depends on it.
void make_room_for_descriptors(Rank size) {
  constexpr rlim_t kForTheProgram = 512;
  rlimit limit = {};
  if (size == 1 || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  if (limit.rlim_cur >= 4 * static_cast<rlim_t>(size) + kForTheProgram) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

membership::Roster meet_others(const membership::Invitation& invitation,
                               [[maybe_unused]] bool through_pmix) {
#ifdef FARSIDE_HAVE_PMIX
  if (through_pmix) return membership::pmix::meet(invitation);
#endif
  return membership::meet(invitation);
}

core::FabricChoice agree_on_fabric(const membership::Roster& roster) {
  std::vector<Card> cards;
  cards.reserve(roster.cards.size());
  for (const std::string& card : roster.cards) cards.push_back(decode_card(card));
  core::FabricChoice choice = choose_fabric(cards, roster.rank);
  choice.open = find_fabric(choice);
  return choice;
}

}  // namespace

Joined join(JobOptions options, const std::function<void(Rank)>& on_rank) {
  const bool is_launched = !options.rank && membership::status_descriptor() >= 0;
  const bool through_pmix = take_place_from_launcher(options);
  if (through_pmix && options.name.empty()) {
    options.name = base::environment("FARSIDE_JOB").value_or("pmix");  // it need not be unique
  }
  options = complete(std::move(options));

  membership::Invitation invitation = invitation_of(options);
  invitation.is_launched = is_launched;
  if (on_rank) on_rank(invitation.rank);
  make_room_for_descriptors(invitation.size);
  const bool may_span_hosts = through_pmix || !invitation.rendezvous.empty();
  invitation.card = encode(own_card(options.fabric, may_span_hosts));

  membership::Roster roster = meet_others(invitation, through_pmix);
  core::FabricChoice fabric = agree_on_fabric(roster);
  options.fabric = fabric.name;
  return {std::move(options), std::move(roster), std::move(fabric)};
}

}  // namespace farside::runtime
