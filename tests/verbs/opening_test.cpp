// What a user is told when verbs cannot start.

#include <gmock/gmock.h>
#include <sys/resource.h>

#include <cstdlib>

#include "support/jobs.hpp"
#include "verbs/rig.hpp"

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

TEST(Opening, EachUnfitMachineGetsItsCause) {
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
}

TEST(Opening, AnAddressThatDoesNotRouteFailsAtTheStart) {
  EXPECT_THAT(thrown<ResourceError>([] { const Rig rig({.gid_index = 1}); }),
              AllOf(HasSubstr("cannot reach itself"), HasSubstr("GID 1 (RoCE v2, link-local")));
}

TEST(Opening, InfiniBandDoesNotConnectToRoce) {
  Rig rig({}, {{.ethernet = false}, {.ethernet = true}});
  EXPECT_THAT(thrown<ResourceError>([&] { rig.put(1, 0, 1); }),
              HasSubstr("a port on RoCE v2, IPv4 to one on InfiniBand"));
}

TEST(Opening, AMemlockErrorGivesTheBytesTheLimitAndTheRemedy) {
  Rig rig({}, {{.counts_memlock = true}});
  rlimit before = {};
  ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &before), 0);
  const rlimit low = {.rlim_cur = rlim_t{32} * 1024, .rlim_max = before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
  const std::string error = thrown<ResourceError>([&] { rig.fabric().allocate(3 << 20); });
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &before), 0);
  EXPECT_THAT(error, AllOf(HasSubstr("3 MiB"), HasSubstr("32 KiB"), HasSubstr("ulimit -l")));
}

TEST(Opening, ConnectionsAreMadeOnFirstUse) {
  Rig rig;
  rig.put(2, 0, 1);
  rig.put(2, 0, 2);
  EXPECT_EQ(rig.endpoint().counters(1).connections, 0U);
  EXPECT_EQ(rig.endpoint().counters(2).connections, 1U);
}

TEST(Opening, VariablesOverrideTheSettings) {
  EXPECT_EQ(settings_with("FARSIDE_VERBS_DEVICE", "mlx5_1").device, "mlx5_1");
  EXPECT_EQ(settings_with("FARSIDE_VERBS_PORT", "2").port, 2);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_GID_INDEX", "0").gid_index, 0);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_MTU", "1024").mtu, 1024);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_SEND_DEPTH", "4").send_depth, 4);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_INLINE_LIMIT", "0").inline_limit, 0);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_READ_DEPTH", "1").read_depth, 1);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_TIMEOUT", "20").timeout, 20);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_SERVICE_LEVEL", "3").service_level, 3);
  EXPECT_EQ(settings_with("FARSIDE_VERBS_TRAFFIC_CLASS", "106").traffic_class, 106);
}

TEST(Opening, ABadVariableIsNamedWithWhatItMayBe) {
  const auto error = [](const char* variable, const char* value) {
    return thrown<UsageError>([&] { settings_with(variable, value); });
  };
  EXPECT_THAT(error("FARSIDE_VERBS_MTU", "1500"), HasSubstr("256, 512, 1024, 2048 or 4096"));
  EXPECT_THAT(error("FARSIDE_VERBS_SEND_DEPTH", "3"), HasSubstr("from 4 to 16384"));
  EXPECT_THAT(error("FARSIDE_VERBS_PORT", "one"), HasSubstr("FARSIDE_VERBS_PORT is \"one\""));
}

}  // namespace
}  // namespace farside::testing
