#include "objects/stores/range/rpc_channel.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "support/jobs.hpp"
#include "support/messages.hpp"

namespace farside::testing {
namespace {

using range::RpcChannel;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

RpcChannel::Answer digest_of(std::span<const std::byte> request) {
  RpcChannel::Answer digest = 1;
  for (const std::byte byte : request) digest = digest * 31 + std::to_integer<unsigned>(byte);
  return digest;
}

void expect_answered(RpcChannel& channel, std::size_t number, std::size_t size) {
  const std::vector<std::byte> request = message_of(number, size);
  EXPECT_EQ(channel.send(request), digest_of(request)) << size << " bytes";
}

TEST(RpcChannel, CarriesEverySizeToAHostWhoseBodyHasEnded) {
  constexpr std::size_t kMost = (1 << 20) + 1;
  run_nodes(2, [](Node& node) {
    RpcChannel channel(node, "channel", {.max_request_bytes = kMost, .piece_bytes = 1 << 15},
                       digest_of);
    if (node.rank() == 0) return;
    EXPECT_THAT(thrown<UsageError>([&] { channel.send(message_of(0, kMost + 1)); }),
                HasSubstr("too long"));
    for (const std::size_t size : {0UL, 1UL, 1UL << 15, kMost, 9UL}) {
      expect_answered(channel, size, size);
    }
  });
}

TEST(RpcChannel, HandlesEachRequestOnceWithMoreThreadsThanCallSlots) {
  const auto rounds = static_cast<std::size_t>(scaled(200));
  std::atomic<std::size_t> handled = 0;
  run_nodes(2, [&](Node& node) {
    RpcChannel channel(node, "channel", {.host = 1, .piece_bytes = 16, .call_slots = 2},
                       [&](std::span<const std::byte> request) {
                         ++handled;
                         return digest_of(request);
                       });
    const auto send_all = [&] {
      const std::size_t me = 3 * node.rank() + node.thread_index();
      for (std::size_t round = 0; round < rounds; ++round) expect_answered(channel, me, round % 40);
    };
    const std::array others = {node.spawn(send_all), node.spawn(send_all)};
    send_all();
  });
  EXPECT_EQ(handled, 6 * rounds);
}

/// Sleeps until `holds()`, for 20 s at most.
void until(const std::function<bool()>& holds) {
  for (int tries = 0; tries < 20'000 && !holds(); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// Handles a request only once `victim` has failed, and has that node fail meanwhile.
std::vector<std::string> errors_if_killed_mid_request(Rank victim) {
  std::atomic<bool> is_under_way = false;
  return errors_of(3, [&](Node& node) {
    RpcChannel channel(node, "channel", {.piece_bytes = 8}, [&](auto request) {
      is_under_way = true;
      until([&] { return !node.failed_ranks().empty(); });
      return digest_of(request);
    });
    if (node.rank() == 1) return expect_answered(channel, 1, 20);
    until([&] { return is_under_way.load(); });
    if (node.rank() == 2) node.evict(victim);
    until([&] { return !node.failed_ranks().empty(); });
    node.acknowledge_failures();
    if (node.rank() == 2) expect_answered(channel, 2, 20);
  });
}

TEST(RpcChannel, ASenderThatDiesHoldsUpNobody) {
  EXPECT_THAT(errors_if_killed_mid_request(1), ElementsAre("", HasSubstr("evict"), ""));
}

TEST(RpcChannel, HalfARequestIsNeverHandled) {
  std::atomic<int> handled = 0;
  const auto body = [&](Node& node) {
    RpcChannel channel(node, "channel", {.piece_bytes = 8}, [&](auto request) {
      ++handled;
      return digest_of(request);
    });
    if (node.rank() == 1) return expect_answered(channel, 1, 16 << 20);
    until([&] { return node.counters(1).puts >= 3; });  // replies
    node.evict(1);
    expect_answered(channel, 0, 20);
  };
  EXPECT_THAT(errors_of(2, body), ElementsAre("", HasSubstr("evict")));
  EXPECT_EQ(handled, 1);
}

TEST(RpcChannel, AHostThatDiesIsAnError) {
  EXPECT_THAT(errors_if_killed_mid_request(0),
              ElementsAre(::testing::_, HasSubstr("rank 0"), HasSubstr("rank 0")));
}

TEST(RpcChannel, ASenderThatDiesBetweenPiecesHoldsUpNobodyAndIsNotHandled) {
  constexpr std::size_t kLong = std::size_t{8} << 20;
  const std::vector<std::string> errors = errors_of(2, [](Node& node) {
    const auto handle = [](std::span<const std::byte> request) {
      EXPECT_EQ(request.size(), 3U);
      return RpcChannel::Answer{7};
    };
    RpcChannel channel(node, "channel", {.piece_bytes = 8}, handle);
    if (node.rank() == 1) channel.send(std::vector<std::byte>(kLong));
    node.await([&] { return node.counters(1).puts > 3; });  // the daemon's replies
    node.evict(1);
    for (int round = 0; round < 3; ++round) EXPECT_EQ(channel.send(std::vector<std::byte>(3)), 7U);
  });
  EXPECT_EQ(errors[0], "");
}

}  // namespace
}  // namespace farside::testing
