#include "fabric/verbs/port_choice.hpp"

#include <gmock/gmock.h>
#include <net/if.h>

#include "support/jobs.hpp"

namespace farside::fabric::verbs {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum GidInfo::Type;
using enum DeviceInfo::Family;

constexpr GidInfo kV1 = {0, kRoceV1, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 10, 0, 0, 1}};
constexpr GidInfo kLinkLocal = {1, kRoceV2, {0xfe, 0x80}};
constexpr GidInfo kGlobal = {4, kRoceV2, {0x20, 0x01, 0x0d, 0xb8}};
constexpr GidInfo kIpv4 = {7, kRoceV2, kV1.bytes};

DeviceInfo roce(std::string name, std::vector<GidInfo> gids = {kV1, kIpv4}) {
  return {.name = std::move(name), .ports = {{.ethernet = true, .gids = std::move(gids)}}};
}

std::string refusal(const std::vector<DeviceInfo>& devices, const Settings& settings = {}) {
  return testing::thrown<ResourceError>([&] { choose_port(devices, settings); });
}

TEST(VerbsPortChoice, TakesAGidByItsContent) {
  std::vector<GidInfo> gids = {kV1, kLinkLocal, kGlobal, kIpv4};
  for (; !gids.empty(); gids.pop_back()) {
    EXPECT_EQ(choose_port(std::vector{roce("a", gids)}, {}).gid.index, gids.back().index);
  }
}

TEST(VerbsPortChoice, PrefersACardThenTheBetterAddressThenTheFirst) {
  std::vector<DeviceInfo> devices = {roce("rxe0"), roce("a", {kLinkLocal}), roce("b"), roce("c")};
  devices[0].family = kSoftRoce;
  EXPECT_EQ(choose_port(devices, {}).device.name, "b");
  devices.resize(2);
  EXPECT_EQ(choose_port(devices, {}).device.name, "a");
  devices.push_back({.name = "ib", .ports = {{.gids = {GidInfo{}}}}});
  EXPECT_EQ(choose_port(devices, {}).device.name, "ib");
}

TEST(VerbsPortChoice, SkipsWhatIsUnusableAndSaysSo) {
  std::vector<DeviceInfo> devices = {{.name = "efa0", .family = kEfa}, roce("a")};
  devices[1].ports.push_back({.number = 2, .ethernet = true, .gids = {kIpv4}});
  devices[1].ports[0].active = false;
  EXPECT_EQ(choose_port(devices, {}).reason,
            "a port 2 is the only usable port; GID 7 (RoCE v2, IPv4) is its best address; efa0 is "
            "an EFA device, which has no reliable connections; a port 1 is down (check the cable "
            "and `ip link`)");
}

TEST(VerbsPortChoice, ObeysTheSettings) {
  std::vector<DeviceInfo> devices = {roce("a"), roce("b")};
  devices[1].ports.push_back({.number = 2, .ethernet = true, .gids = {kV1, kIpv4}});
  const PortChoice choice = choose_port(devices, {.device = "b", .port = 2, .gid_index = 0});
  EXPECT_EQ(choice.device.name, "b");
  EXPECT_EQ(choice.port.number, 2);
  EXPECT_EQ(choice.gid.index, 0);
}

TEST(VerbsPortChoice, ASettingThatMatchesNothingIsNamed) {
  EXPECT_THAT(refusal({roce("mlx5_0")}, {.device = "mlx5_1"}),
              AllOf(HasSubstr("mlx5_0"), HasSubstr("mlx5_1"), HasSubstr("FARSIDE_VERBS_DEVICE")));
  EXPECT_THAT(refusal({roce("a")}, {.port = 2}), HasSubstr("FARSIDE_VERBS_PORT"));
  EXPECT_THAT(refusal({roce("a")}, {.gid_index = 3}), HasSubstr("has no GID 3"));
}

Address ipv4(std::uint8_t a, std::uint8_t b, std::uint8_t c, std::uint8_t d) {
  return {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, a, b, c, d};
}

TEST(VerbsPortChoice, APortIsOnItsSubnetAndBeyondOnlyIfItsInterfaceHasARoute) {
  const std::vector<Route> routes = {{{ipv4(10, 1, 0, 0), 96 + 16}, true, 1},
                                     {{ipv4(10, 2, 0, 0), 96 + 23}, true, 2},
                                     {{ipv4(0, 0, 0, 0), 96}, true, 2, true}};
  const auto device = [&](const char* name, const Address& address, std::uint32_t interface) {
    return roce(
        name, {kV1, kLinkLocal, {3, kRoceV2, address, reachable_from(address, interface, routes)}});
  };
  const auto networks = [](const std::vector<DeviceInfo>& devices) {
    std::vector<std::string> names;
    for (const PortChoice& choice : best_ports(devices, {})) names.push_back(choice.network);
    return names;
  };
  const DeviceInfo isolated = device("a", ipv4(10, 1, 2, 3), 1);
  const DeviceInfo routed = device("b", ipv4(10, 2, 1, 3), 2);
  EXPECT_THAT(networks({isolated}), ElementsAre("RoCE v2 on 10.1.0.0/16"));
  EXPECT_THAT(
      networks({routed, isolated}),
      ElementsAre("RoCE v2 on 10.2.0.0/23", "RoCE v2 on 10.1.0.0/16", "routed RoCE v2, IPv4"));
  EXPECT_EQ(
      choose_port(std::vector{isolated, routed}, {.network = network_id("routed RoCE v2, IPv4")})
          .device.name,
      "b");
  EXPECT_THAT(refusal({isolated}, {.network = 1}), HasSubstr("has gone"));
}

TEST(VerbsPortChoice, TheKernelsRoutesGiveTheSubnetOfLoopback) {
  const Subnet subnet = reachable_from(ipv4(127, 0, 0, 1), if_nametoindex("lo"), read_routes())
                            .subnet.value_or(Subnet{});
  EXPECT_EQ(subnet.prefix, ipv4(127, 0, 0, 0));
  EXPECT_EQ(subnet.bits, 96 + 8);
}

TEST(VerbsPortChoice, APortWithNoAddressIsRefused) {
  EXPECT_THAT(refusal({roce("a", {})}), HasSubstr("give its network interface an IP address"));
}

}  // namespace
}  // namespace farside::fabric::verbs
