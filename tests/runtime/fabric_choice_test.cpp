#include <gmock/gmock.h>

#include "base/system.hpp"
#include "core/live/arena.hpp"
#include "fabric/shm/shm.hpp"
#include "runtime/fabric_choice.hpp"
#include "support/command.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using runtime::choose_fabric;
using runtime::NodeInfo;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Nodes = std::vector<NodeInfo>;

NodeInfo plain(const std::string& host, const std::string& forced = {}) {
  return {host, "id of " + host, forced};
}

NodeInfo with_rdma(const std::string& host) {
  return {host, "id of " + host, "", true, {{7}, 1000, 1000}};
}

std::string refusal_of(const Nodes& nodes) {
  return thrown<Error>([&] { choose_fabric(nodes, 0); });
}

TEST(FabricChoice, IsTheFastestThatJoinsAllNodes) {
  EXPECT_EQ(choose_fabric(Nodes{with_rdma("a"), with_rdma("a")}, 0).name, "shm");
  EXPECT_EQ(choose_fabric(Nodes{with_rdma("a"), with_rdma("b")}, 0).name, "verbs");
  const Nodes mixed = {with_rdma("a"), plain("b"), with_rdma("a")};
  for (Rank rank = 0; rank < 3; ++rank) EXPECT_EQ(choose_fabric(mixed, rank).name, "ofi");
  EXPECT_THAT(choose_fabric(mixed, 0).reason, HasSubstr("no usable RDMA device at rank 1"));
  EXPECT_THAT(choose_fabric(mixed, 2).neighbours, ElementsAre(0, 2));
  EXPECT_THAT(choose_fabric(mixed, 1).neighbours, ElementsAre(1));
}

TEST(FabricChoice, VerbsNeedsOneNetworkForAll) {
  Nodes nodes = {with_rdma("a"), with_rdma("b"), with_rdma("c")};
  nodes[0].rdma.networks = {1, 2, 3, 4};
  nodes[1].rdma.networks = {4, 3, 2};
  nodes[2].rdma.networks = {4, 3, 1};
  for (Rank rank = 0; rank < 3; ++rank) EXPECT_EQ(choose_fabric(nodes, rank).network, 3U);
  nodes[2].rdma.networks = {1};
  EXPECT_EQ(choose_fabric(nodes, 0).name, "ofi");
  nodes[2].forced = "verbs";
  EXPECT_EQ(choose_fabric(nodes, 0).name, "verbs");
  EXPECT_EQ(choose_fabric(nodes, 0).network, std::nullopt);
}

TEST(FabricChoice, VerbsNeedsRoomForAConnectionToEveryNode) {
  Nodes nodes;
  for (int rank = 0; rank < 1000; ++rank) {
    nodes.push_back(with_rdma(std::to_string(rank / 100)));
    nodes.back().rdma.queue_pairs = 200'000;
  }
  EXPECT_EQ(choose_fabric(nodes, 0).name, "verbs");
  --nodes[5].rdma.queue_pairs;
  EXPECT_THAT(choose_fabric(nodes, 0).reason,
              HasSubstr("max_qp is too low for 1000 nodes at rank 5"));
  --nodes[7].rdma.connections;
  EXPECT_THAT(choose_fabric(nodes, 0).reason,
              HasSubstr("memlock limit that is too low for 1000 RDMA connections at rank 7"));
  EXPECT_EQ(choose_fabric(nodes, 0).name, "ofi");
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
  const core::FabricChoice choice = choose_fabric(Nodes{plain("a"), plain("a", "ofi")}, 0);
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
              AllOf(HasSubstr("no ofi in the build of rank 1"), HasSubstr("FARSIDE_WITH_OFI")));
}

TEST(NodeInfo, TheLongestFitsAJoinRequestAndSurvivesEncoding) {
  NodeInfo info = runtime::own_node_info("", true);
  info.host_name.resize(64, 'x');
  info.forced = "verbs";
  info.rdma = {std::vector<std::uint32_t>(runtime::kMaxNetworks, UINT32_MAX), UINT32_MAX,
               UINT32_MAX};
  const std::string bytes = encode(info);
  EXPECT_LE(bytes.size(), 256);
  EXPECT_EQ(encode(runtime::decode_node_info(bytes)), bytes);
  EXPECT_THROW(runtime::decode_node_info(bytes.substr(0, bytes.size() - 1)), Error);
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
