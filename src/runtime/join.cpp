#include "runtime/join.hpp"

#include "base/system.hpp"
#include "job/pmix/meet.hpp"
#include "runtime/fabric_choice.hpp"
#include "runtime/fabrics.hpp"
#include "runtime/launcher.hpp"
#include "runtime/options.hpp"

namespace farside::runtime {
namespace {

job::Roster meet_others(const job::Invitation& invitation, [[maybe_unused]] bool through_pmix) {
#ifdef FARSIDE_HAVE_PMIX
  if (through_pmix) return job::pmix::meet(invitation);
#endif
  return job::meet(invitation);
}

core::FabricChoice agree_on_fabric(const job::Roster& roster) {
  std::vector<Card> cards;
  cards.reserve(roster.cards.size());
  for (const std::string& card : roster.cards) cards.push_back(decode_card(card));
  core::FabricChoice choice = choose_fabric(cards, roster.rank);
  choice.open = find_fabric(choice);
  return choice;
}

}  // namespace

Joined join(JobOptions options, const std::function<void(Rank)>& on_rank) {
  const bool through_pmix = take_place_from_launcher(options);
  if (through_pmix && options.name.empty()) {
    options.name = base::environment("FARSIDE_JOB").value_or("pmix");  // it need not be unique
  }
  options = complete(std::move(options));

  job::Invitation invitation = invitation_of(options);
  if (on_rank) on_rank(invitation.rank);
  const bool may_span_hosts = through_pmix || !invitation.rendezvous.empty();
  invitation.card = encode(own_card(options.fabric, may_span_hosts));

  job::Roster roster = meet_others(invitation, through_pmix);
  core::FabricChoice fabric = agree_on_fabric(roster);
  options.fabric = fabric.name;
  return {std::move(options), std::move(roster), std::move(fabric)};
}

}  // namespace farside::runtime
