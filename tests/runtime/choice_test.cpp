#include <gmock/gmock.h>

#include "base/system.hpp"
#include "core/live/arena.hpp"
#include "fabric/shm/shm.hpp"
#include "runtime/fabric_choice.hpp"
#include "support/command.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using runtime::Card;
using runtime::choose_fabric;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Cards = std::vector<Card>;

Card plain(const std::string& host, const std::string& forced = {}) {
  return {host, "id of " + host, forced};
}

Card with_rdma(const std::string& host) {
  return {host, "id of " + host, "", true, {{7}, 1000, 1000}};
}

std::string refusal_of(const Cards& cards) {
  return thrown<Error>([&] { choose_fabric(cards, 0); });
}

TEST(FabricChoice, IsTheFastestThatJoinsAllNodes) {
  EXPECT_EQ(choose_fabric(Cards{with_rdma("a"), with_rdma("a")}, 0).name, "shm");
  EXPECT_EQ(choose_fabric(Cards{with_rdma("a"), with_rdma("b")}, 0).name, "verbs");
  const Cards mixed = {with_rdma("a"), plain("b"), with_rdma("a")};
  for (Rank rank = 0; rank < 3; ++rank) EXPECT_EQ(choose_fabric(mixed, rank).name, "ofi");
  EXPECT_THAT(choose_fabric(mixed, 0).reason, HasSubstr("no usable RDMA device at rank 1"));
  EXPECT_THAT(choose_fabric(mixed, 2).neighbours, ElementsAre(0, 2));
  EXPECT_THAT(choose_fabric(mixed, 1).neighbours, ElementsAre(1));
}

TEST(FabricChoice, VerbsNeedsOneNetworkForAll) {
  Cards cards = {with_rdma("a"), with_rdma("b"), with_rdma("c")};
  cards[0].rdma.networks = {1, 2, 3, 4};
  cards[1].rdma.networks = {4, 3, 2};
  cards[2].rdma.networks = {4, 3, 1};
  for (Rank rank = 0; rank < 3; ++rank) EXPECT_EQ(choose_fabric(cards, rank).network, 3U);
  cards[2].rdma.networks = {1};
  EXPECT_EQ(choose_fabric(cards, 0).name, "ofi");
  cards[2].forced = "verbs";
  EXPECT_EQ(choose_fabric(cards, 0).name, "verbs");
  EXPECT_EQ(choose_fabric(cards, 0).network, std::nullopt);
}

TEST(FabricChoice, VerbsNeedsRoomForAConnectionToEveryNode) {
  Cards cards;
  for (int rank = 0; rank < 1000; ++rank) {
    cards.push_back(with_rdma(std::to_string(rank / 100)));
    cards.back().rdma.queue_pairs = 200'000;
  }
  EXPECT_EQ(choose_fabric(cards, 0).name, "verbs");
  --cards[5].rdma.queue_pairs;
  EXPECT_THAT(choose_fabric(cards, 0).reason,
              HasSubstr("max_qp is too low for 1000 nodes at rank 5"));
  --cards[7].rdma.connections;
  EXPECT_THAT(choose_fabric(cards, 0).reason,
              HasSubstr("memlock limit that is too low for 1000 RDMA connections at rank 7"));
  EXPECT_EQ(choose_fabric(cards, 0).name, "ofi");
}

#ifdef FARSIDE_HAVE_OFI
TEST(FabricChoice, IsNotShmAcrossUserNamespaces) {
  if (run_command({"unshare", "--map-current-user", "true"}).status != 0) {
    GTEST_SKIP() << "this machine allows no user namespaces";
  }
  const Outcome outcome = run_farside(
      {"run", "-n", "2", "--", "unshare", "--map-current-user", FARSIDE_COMMAND, "doctor"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("ofi: the job spans hosts"));
}
#endif

TEST(FabricChoice, OneNodeForcesItOnAll) {
  const core::FabricChoice choice = choose_fabric(Cards{plain("a"), plain("a", "ofi")}, 0);
  EXPECT_EQ(choice.name, "ofi");
  EXPECT_EQ(choice.reason, "forced by rank 1");
}

TEST(FabricChoice, SaysWhyThereIsNone) {
  EXPECT_THAT(refusal_of({plain("a", "shm"), plain("b")}),
              HasSubstr("rank 0 is on a and rank 1 on b"));
  EXPECT_THAT(refusal_of({plain("a", "shm"), {"a", "a container", ""}}),
              HasSubstr("rank 1 has another kernel, namespace or user"));
  EXPECT_THAT(refusal_of({plain("a"), plain("a", "ofi"), plain("a", "shm")}),
              HasSubstr("rank 1 forces ofi, but rank 2 forces shm"));
  EXPECT_THAT(refusal_of({with_rdma("a"), {"b", "id", "", false}}),
              AllOf(HasSubstr("no ofi in the build of rank 1"), HasSubstr("libfabric-dev")));
}

TEST(Card, TheLongestFitsAnInvitationAndSurvivesTheWire) {
  Card card = runtime::own_card("", true);
  card.host_name.resize(64, 'x');
  card.forced = "verbs";
  card.rdma = {std::vector<std::uint32_t>(runtime::kMaxNetworks, UINT32_MAX), UINT32_MAX,
               UINT32_MAX};
  const std::string bytes = encode(card);
  EXPECT_LE(bytes.size(), 256);
  EXPECT_EQ(encode(runtime::decode_card(bytes)), bytes);
  EXPECT_THROW(runtime::decode_card(bytes.substr(0, bytes.size() - 1)), Error);
}

class Alone final : public fabric::Control {
  [[nodiscard]] Rank rank() const override { return 0; }
  [[nodiscard]] Rank size() const override { return 1; }
  std::string ask(Rank /*peer*/, std::string_view /*request*/) override { return {}; }
  void check(Rank /*peer*/) const override {}
};

TEST(Arena, CountsOnlyTheCopiesThatThisHostMustHold) {
  Alone control;
  const auto fabric = fabric::shm::open(control);
  const Ranks hosts = {0, 1, 2, 3, 4, 5, 6, 7};
  const std::size_t bytes = base::available_memory() / 3;  // never touched
  EXPECT_GE(core::Arena(*fabric, {0, 9}).allocate(bytes, 8, hosts).size, bytes);
  EXPECT_THAT(thrown<ResourceError>([&] { core::Arena(*fabric, hosts).allocate(bytes, 8, hosts); }),
              HasSubstr("on each of 8 nodes"));
}

}  // namespace
}  // namespace farside::testing
