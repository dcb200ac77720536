// The checker cannot see into a chain, but it can check how calls and replies travel.

#include "chain/serve/wire.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <farside/chain.hpp>
#include <farside/farside.hpp>

namespace farside::testing {
namespace {

using chain::Wire;

void echo_calls(Wire& wire, Daemon& daemon) {
  std::vector<Wire::Connection> callers;
  const auto has_call = [&](const Wire::Connection& caller) { return wire.has_call(caller); };
  while (daemon.await(
      [&] { return wire.has_connect_request() || std::ranges::any_of(callers, has_call); })) {
    if (wire.has_connect_request()) std::ranges::copy(wire.accept(), std::back_inserter(callers));
    for (Wire::Connection& caller : callers) {
      if (!has_call(caller)) continue;
      std::vector<std::byte> call;
      wire.read_call(caller, call);
      wire.send_answer(caller, call, std::nullopt);
    }
  }
}

/// Each node but 0 has `calls` calls echoed, all in one slot.
CheckReport check_echoes(Rank nodes, std::uint64_t calls, bool waits_for_slot = true) {
  return check({.nodes = nodes, .max_threads = 2}, [=](Node& node) {
    const Object echo(node, "echo", "Echo");
    const auto wire = std::make_shared<Wire>(echo, chain::ServiceOptions(), Where::current());
    if (node.rank() == 0) {
      return node.spawn_daemon(echo, [wire](Daemon& daemon) { echo_calls(*wire, daemon); });
    }
    for (std::uint64_t number = 0; number < calls; ++number) {
      const chain::Reply call(8 + number, static_cast<std::byte>(16 * number + node.rank()));
      wire->send_call(number, call);
      if (!waits_for_slot && number == 0) continue;
      wire->await_answer(number);
      chain::Reply reply;
      expect(!wire->read_answer(number, reply) && reply == call, "its own echo");
    }
  });
}

TEST(ChainWire, ASlotIsReusedSafely) { EXPECT_EQ(check_echoes(2, 2).verdict, Verdict::kVerified); }

TEST(ChainWire, ConnectRequestsThatOverwriteEachOtherAreBothAccepted) {
  EXPECT_EQ(check_echoes(3, 1).verdict, Verdict::kVerified);
}

TEST(ChainWire, ReusingASlotEarlyLosesACall) {
  EXPECT_EQ(check_echoes(2, 2, false).verdict, Verdict::kViolation);
}

TEST(ChainWire, ACheckOfAWholeServiceIsIncomplete) {
  chain::Builder source;
  source.reply({source.argument("x")});
  const chain::Program echo = chain::compile(source);
  for (const bool calls : {false, true}) {
    const CheckReport report = check({}, [&](Node& node) {
      chain::Service service(node, "service", echo, {});
      if (calls && node.rank() == 1) service.call({7});
    });
    EXPECT_EQ(report.verdict, Verdict::kIncomplete);
    EXPECT_THAT(report.cut_short, ::testing::HasSubstr("test the chain in a Runner"));
  }
}

}  // namespace
}  // namespace farside::testing
