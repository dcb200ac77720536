// What a user is told when verbs cannot start.

#include <gmock/gmock.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <thread>

#include "fabric/verbs/network.hpp"
#include "runtime/fabric_choice.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using fabric::verbs::Settings;
using ::testing::AllOf;
using ::testing::HasSubstr;

std::string refusal(const std::vector<fake::Card>& cards) {
  fake::plug(cards);
  return thrown<ResourceError>([] { const Job job({.fabric = "verbs"}); });
}

Settings settings_with(const char* variable, const char* value) {
  const std::unique_ptr<const char, int (*)(const char*)> restore(variable, unsetenv);
  setenv(variable, value, 1);
  return fabric::verbs::settings_from_environment();
}

TEST(VerbsOpening, EachUnfitMachineGetsItsCause) {
  EXPECT_THAT(refusal({}), AllOf(HasSubstr("no RDMA device"), HasSubstr("--fabric shm")));
  EXPECT_THAT(refusal({{.active = false, .ethernet = false}}),
              HasSubstr("fake0 port 1 is down (check the cable and the subnet manager)"));
  EXPECT_THAT(
      refusal({{.name = "rdmap0", .transport = IBV_TRANSPORT_UNSPECIFIED, .vendor = 0x1d0f}}),
      HasSubstr("rdmap0 is an EFA device"));
  EXPECT_THAT(refusal({{.name = "siw0", .transport = IBV_TRANSPORT_IWARP}}),
              HasSubstr("siw0 is an iWARP device"));
  EXPECT_THAT(refusal({{.atomics = false}}), HasSubstr("has no remote atomics"));
  EXPECT_THAT(refusal({{.permitted = false}}),
              AllOf(HasSubstr("Permission denied"), HasSubstr("/dev/infiniband")));
  EXPECT_THAT(refusal({{.swaps_targets = true}}), HasSubstr("byte order"));
  EXPECT_THAT(refusal({{.relaxed_only = true}}), HasSubstr("fake0 has only relaxed ordering"));
  EXPECT_THAT(refusal({{.ethernet = false, .pkeys = {0x7fff, 0}}}),
              HasSubstr("full member of no partition"));
}

/// What a job of one node on each of these hosts chooses.
core::FabricChoice choice_of(const std::vector<std::vector<fake::Card>>& hosts) {
  std::vector<runtime::NodeInfo> cards;
  for (const std::vector<fake::Card>& host : hosts) {
    fake::plug(host);
    cards.push_back(runtime::decode_node_info(encode(runtime::own_node_info("", true))));
    cards.back().host_name = std::to_string(cards.size());
    cards.back().has_ofi = true;
  }
  return runtime::choose_fabric(cards, 0);
}

TEST(VerbsOpening, NodesTakeThePortAndThePartitionThatTheyShare) {
  const fake::Card elsewhere = {.name = "other", .ethernet = false, .subnet = 1, .pkeys = {0x8005}};
  const fake::Card ours = {.ethernet = false, .subnet = 2, .pkeys = {0x7fff, 0x8004, 0x8005}};
  const fake::Card theirs = {.ethernet = false, .subnet = 2, .pkeys = {0x7fff, 0x8005}};
  const core::FabricChoice choice = choice_of({{elsewhere, ours}, {theirs}});
  ASSERT_EQ(choice.name, "verbs");
  VerbsNetwork net({.network = choice.network}, {ours, theirs}, {elsewhere});
  net.put(1, 0, 7);
  net.global_fence();
  EXPECT_EQ(net.words(1)[0], 7U);
}

TEST(VerbsOpening, AJobThatVerbsCannotJoinRunsOnOfi) {
  const auto reason = [](const fake::Card& one, const fake::Card& other) {
    const core::FabricChoice choice = choice_of({{one}, {other}});
    return choice.name == "ofi" ? choice.reason : choice.name;
  };
  EXPECT_EQ(reason({}, {}), "verbs");
  EXPECT_THAT(reason({}, {.ethernet = false}), HasSubstr("no RDMA network that all are on"));
  EXPECT_THAT(reason({.ethernet = false}, {.ethernet = false, .subnet = 1}),
              HasSubstr("no RDMA network"));
  EXPECT_THAT(reason({}, {.relaxed_only = true}), HasSubstr("no usable RDMA device at rank 1"));
  EXPECT_THAT(reason({}, {.max_qp = 3}), HasSubstr("max_qp is too low for 2 nodes at rank 1"));
}

TEST(VerbsOpening, RunningOutOfQueuePairsNamesMaxQp) {
  VerbsNetwork net({}, {{.max_qp = 2}, {}, {}});
  net.put(1, 0, 1);
  net.put(2, 0, 1);
  EXPECT_THAT(thrown<ResourceError>([&] { net.put(0, 0, 1); }), HasSubstr("a max_qp of 2"));
}

TEST(VerbsOpening, TheMemlockLimitIsRaisedAndBoundsTheConnections) {
  rlimit limit = {};
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
  limit.rlim_cur = 0;
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
  fabric::verbs::Offer offer;
  std::jthread([&] {  // which gives up its capabilities, since root is exempt
    __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none = {};
    ASSERT_EQ(syscall(SYS_capset, &header, none.data()), 0);
    offer = fabric::verbs::offer();
  })
      .join();
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
  EXPECT_EQ(limit.rlim_cur, limit.rlim_max);
  EXPECT_LE(offer.connections, limit.rlim_max / (std::size_t{48} * 1024));
  EXPECT_EQ(offer.connections != 0, limit.rlim_max > std::size_t{512} * 1024);
}

// The fake device objects to memory that is registered without protection.
TEST(VerbsOpening, MemoryIsProtectedFromForkWhereTheKernelDoesNotDoIt) {
  fake::need_fork_init(false);
  { const VerbsNetwork net; }
  EXPECT_EQ(ibv_is_fork_initialized(), IBV_FORK_ENABLED);
  fake::need_fork_init(true);
  EXPECT_THAT(refusal({{}}), HasSubstr("RDMAV_FORK_SAFE=1"));
}

TEST(VerbsOpening, AnAddressThatDoesNotRouteFailsAtTheStart) {
  EXPECT_THAT(thrown<ResourceError>([] { const VerbsNetwork net({.gid_index = 1}); }),
              AllOf(HasSubstr("cannot reach itself"), HasSubstr("GID 1 (RoCE v2, link-local")));
}

TEST(VerbsOpening, InfiniBandDoesNotConnectToRoce) {
  VerbsNetwork net({}, {{.ethernet = false}, {.ethernet = true}});
  EXPECT_THAT(thrown<ResourceError>([&] { net.put(1, 0, 1); }),
              HasSubstr("a port on RoCE v2, IPv4 to one on InfiniBand"));
}

TEST(VerbsOpening, AMemlockErrorGivesTheBytesTheLimitAndTheRemedy) {
  VerbsNetwork net({}, {{.counts_memlock = true}});
  rlimit before = {};
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &before), 0);
  const rlimit low = {.rlim_cur = rlim_t{32} * 1024, .rlim_max = before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
  const std::string error = thrown<ResourceError>([&] { net.fabric().allocate(3 << 20); });
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &before), 0);
  EXPECT_THAT(error, AllOf(HasSubstr("3 MiB"), HasSubstr("32 KiB"), HasSubstr("ulimit -l")));
}

TEST(VerbsOpening, ConnectionsAreMadeOnFirstUse) {
  const std::uint64_t before = fake::queue_pairs_made();
  VerbsNetwork net({}, std::vector<fake::Card>(16));
  EXPECT_EQ(fake::queue_pairs_made() - before, 2U * 16);  // each node's probe of itself
  net.put(2, 0, 1);
  net.put(2, 0, 2);
  EXPECT_EQ(net.endpoint().counters(1).connections, 0U);
  EXPECT_EQ(net.endpoint().counters(2).connections, 1U);
}

TEST(VerbsOpening, VariablesOverrideTheSettings) {
  EXPECT_EQ(settings_with("FARSIDE_VERBS_DEVICE", "mlx5_1").device, "mlx5_1");
  EXPECT_EQ(settings_with("FARSIDE_VERBS_PORT", "2").port, 2);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_GID_INDEX", "0").gid_index, 0);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_PKEY_INDEX", "2").pkey_index, 2);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_IN_ORDER", "0").in_order, false);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_MTU", "1024").mtu, 1024);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_SEND_DEPTH", "4").send_depth, 4);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_INLINE_LIMIT", "0").inline_limit, 0);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_READ_DEPTH", "1").read_depth, 1);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_TIMEOUT", "14").timeout, 14);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_SERVICE_LEVEL", "3").service_level, 3);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_TRAFFIC_CLASS", "106").traffic_class, 106);
}

TEST(VerbsOpening, ABadVariableIsNamedWithWhatItMayBe) {
  const auto error = [](const char* variable, const char* value) {
    return thrown<UsageError>([&] { settings_with(variable, value); });
  };
  EXPECT_THAT(error("FARSIDE_VERBS_MTU", "1500"), HasSubstr("256, 512, 1024, 2048 or 4096"));
  EXPECT_THAT(error("FARSIDE_VERBS_SEND_DEPTH", "3"), HasSubstr("from 4 to 16384"));
  EXPECT_THAT(error("FARSIDE_VERBS_PORT", "one"), HasSubstr("FARSIDE_VERBS_PORT is \"one\""));
}

}  // namespace
}  // namespace farside::testing
