#include <gmock/gmock.h>
#include <netinet/in.h>

#include <barrier>
#include <thread>

#include "membership/connect.hpp"
#include "membership/startup.hpp"
#include "membership/test_job.hpp"
#include "runtime/options.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

void expect_one_job(const std::vector<membership::JoinResult>& results) {
  for (const membership::JoinResult& joined : results) {
    EXPECT_THAT(joined.node_infos, ElementsAre("info 0", "info 1", "info 2", "info 3", "info 4"));
  }
}

TEST(Rendezvous, EveryNodeGetsTheInfoOfAll) {
  for (const char* host : {"", "127.0.0.1", "localhost"}) {
    const TestJob test_job(5, host);
    expect_one_job(test_job.join_all());
    expect_one_job(test_job.join_all());  // the same name and port serve again
  }
}

TEST(Rendezvous, WorksOverIpv6) {
  const TestJob test_job(5, "[::1]");
  if (test_job.rendezvous().empty()) GTEST_SKIP() << "no IPv6 loopback";
  const std::vector<membership::JoinResult> results = test_job.join_all();
  expect_one_job(results);
  EXPECT_EQ(results[3].address, "::1");
}

/// The resolver refuses an empty label without asking a server.
constexpr const char* kUnknownHost = "no..name";

TEST(Rendezvous, ANameThatNeverResolvesIsReportedOnEveryNode) {
  for (const Rank rank : {0, 1}) {
    membership::JoinRequest me = TestJob(2).request(rank);
    me.rendezvous = std::string(kUnknownHost) + ":7000";
    me.timeout = std::chrono::milliseconds(200);
    EXPECT_THAT(thrown<Error>([&] { membership::join(me); }),
                HasSubstr(me.rendezvous + ": the name is not known"));
  }
}

TEST(Rendezvous, AnAddressOrInterfaceSaysWhereANodeListens) {
  const TestJob test_job(2);
  membership::JoinRequest host = test_job.request(0);
  host.rendezvous = kUnknownHost + host.rendezvous.substr(host.rendezvous.rfind(':'));
  host.address = "lo";
  auto hosting = TestJob::start(host);
  membership::JoinRequest guest = test_job.request(1);
  guest.address = "nosuch0";
  EXPECT_THAT(thrown<UsageError>([&] { membership::join(guest); }),
              HasSubstr("FARSIDE_ADDRESS is \"nosuch0\""));
  guest.address = "127.0.0.1";
  EXPECT_EQ(membership::join(guest).address, "127.0.0.1");
  EXPECT_EQ(hosting.get().address, "127.0.0.1");
}

TEST(Rendezvous, WorksThroughALauncher) {
  std::vector<std::string> published(5);
  std::barrier<> all(5);
  const TestJob test_job(5, "");
  std::vector<membership::JoinResult> results(5);
  std::vector<std::jthread> nodes;
  nodes.reserve(results.size());
  for (Rank rank = 0; rank < 5; ++rank) {
    nodes.emplace_back([&, rank] {
      results[rank] = membership::join(test_job.request(rank), [&](std::string_view mine) {
        published[rank] = mine;
        all.arrive_and_wait();
        std::vector<std::string> gathered = published;
        all.arrive_and_wait();
        return gathered;
      });
    });
  }
  nodes.clear();
  expect_one_job(results);
}

TEST(Rendezvous, WhoDoesNotBelongIsToldWhyAndHarmsNothing) {
  const TestJob test_job(2);
  auto host = test_job.start(0);
  const auto refusal = [&](auto change) {
    membership::JoinRequest stranger = test_job.request(1);
    change(stranger);
    return thrown<UsageError>([&] { membership::join(stranger); });
  };
  EXPECT_THAT(refusal([](auto& it) { it.secret = "a guess"; }), HasSubstr("secret is wrong"));
  EXPECT_THAT(refusal([](auto& it) { it.secret = ""; }), HasSubstr("secret is wrong"));
  EXPECT_THAT(refusal([](auto& it) { it.job = "other"; }), HasSubstr("in job \"other\""));
  EXPECT_THAT(refusal([](auto& it) { it.size = 9; }), HasSubstr("9 nodes"));
  EXPECT_THAT(refusal([](auto& it) { it.settings = "Farside 2"; }),
              AllOf(HasSubstr("Farside 1"), HasSubstr("Farside 2")));
  EXPECT_THAT(refusal([](auto& it) { it.rank = 0; }), HasSubstr("start one rank 0"));
  const membership::JoinResult member = test_job.start(1).get();
  EXPECT_EQ(member.node_infos, host.get().node_infos);
}

/// Shakes hands with rank 0 as `rank`, and does no more.
membership::Link check_in(const TestJob& test_job, Rank rank) {
  const membership::JoinRequest me = test_job.request(rank);
  const membership::Credentials credentials{{me.job, me.size, me.settings, rank, {}}, me.secret};
  const std::string local = "@farside/" + std::to_string(geteuid()) + "/" + me.job + "/0";
  membership::Poller poller;
  membership::Dialer call(0, me.rendezvous.empty() ? local : me.rendezvous, credentials, poller, 0);
  for (const auto end = membership::Clock::now() + kProcessPatience;
       membership::Clock::now() < end;) {
    poller.wait_until(std::min(call.advance(), end));
    if (auto met = call.receive()) return std::move(met->link);
  }
  throw Error(call.last_error());
}

TEST(Rendezvous, ARankIsTakenOnce) {
  const TestJob test_job(3);
  [[maybe_unused]] auto host = test_job.start(0);
  const membership::Link first = check_in(test_job, 1);
  EXPECT_THAT(thrown<UsageError>([&] { test_job.start(1).get(); }), HasSubstr("a rank 1 already"));
}

TEST(Rendezvous, ANodeThatDiesWhileItStartsIsNamedToAll) {
  for (const char* host : {"", "127.0.0.1"}) {
    const TestJob test_job(3, host);
    auto first = test_job.start(0);
    membership::Link witness = check_in(test_job, 1);
    check_in(test_job, 2);
    EXPECT_THAT(thrown<PeerError>([&] { first.get(); }), HasSubstr("rank 2"));
    std::optional<std::string> message;
    ASSERT_TRUE(comes_true([&] {
      witness.receive();
      message = witness.next();
      return message.has_value();
    }));
    EXPECT_EQ(membership::StartupMessage::parse(message.value_or("")).number, 2);
  }
}

TEST(Rendezvous, ACauseThatOneNodeGivesIsPassedOn) {
  const TestJob test_job(4);
  auto host = test_job.start(0);
  membership::Link witness = check_in(test_job, 1);
  witness.send(
      membership::StartupMessage{membership::StartupMessage::kGaveUp, 3, "it died"}.bytes());
  EXPECT_EQ(thrown<PeerError>([&] { host.get(); }), "rank 3 failed: it died");
}

TEST(Rendezvous, TheFirstToRunOutOfTimeLearnsWhoIsMissing) {
  const TestJob test_job(4);
  auto host = test_job.start(0);
  membership::JoinRequest impatient = test_job.request(2);
  impatient.timeout = std::chrono::seconds(1);
  EXPECT_THAT(thrown<Error>([&] { membership::join(impatient); }),
              StartsWith("ranks 1, 3 did not join"));
  EXPECT_THAT(thrown<Error>([&] { host.get(); }), StartsWith("ranks 1, 3 did not join"));
}

TEST(Rendezvous, GarbageSilenceAndAFloodHarmNothing) {
  const TestJob test_job(2);
  auto host = test_job.start(0);
  const membership::Address address = membership::Address::resolve(test_job.rendezvous()).at(0);
  const auto connect_raw = [&] {
    membership::Socket fd;
    EXPECT_TRUE(comes_true([&] {
      fd = membership::Socket([] { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); });
      return connect(fd.get(), address.get(), address.size()) == 0;
    }));
    return membership::Link(std::move(fd));
  };
  const auto is_disconnected = [](membership::Link& link) {
    return comes_true([&] { return link.receive() >= membership::Link::Input::kClosed; });
  };
  for (const std::size_t size : {0U, 100U, 100'000U}) {
    membership::Link noisy = connect_raw();
    noisy.send(std::string(size, '\xff'));
    EXPECT_TRUE(is_disconnected(noisy));
  }
  std::vector<membership::Link> silent(2 * membership::Acceptor::kMaxUnknownCallers);
  std::ranges::generate(silent, connect_raw);
  EXPECT_TRUE(is_disconnected(silent.front()));
  const membership::JoinResult member = test_job.start(1).get();
  EXPECT_EQ(member.node_infos, host.get().node_infos);
}

TEST(Rendezvous, ANodeKeepsLinksOnlyToItsNeighbours) {
  for (const membership::JoinResult& joined : TestJob(32, "").join_all()) {
    EXPECT_EQ(joined.outbound.size(), 6U);  // 1, 2 and 8 places away, either way
    EXPECT_EQ(joined.inbound.size(), 6U);
    EXPECT_EQ(joined.node_infos.back(), "info 31");
  }
}

TEST(Rendezvous, WithNoSecretAdmitsOnlyItsOwnUser) {
  const TestJob test_job(2);
  const auto as_user = [&](const Words& user, Rank rank) {
    Words words = {"env", "FARSIDE_SIZE=2", "FARSIDE_RANK=" + std::to_string(rank),
                   "FARSIDE_RENDEZVOUS=" + test_job.rendezvous(),
                   FARSIDE_TEST_PROGRAMS "/mesh_node"};
    words.insert(words.end(), user.begin(), user.end());
    return words;
  };
  if (geteuid() != 0) GTEST_SKIP() << "only root can be two users";
  const Subprocess host(as_user({}, 0));
  EXPECT_THAT(run_command(as_user({"65534"}, 1)).out, HasSubstr("another user"));
  const Subprocess member(as_user({}, 1));
  EXPECT_THAT(member.await_lines(1), ElementsAre("joined at 127.0.0.1"));

  // Rank 0 judges for itself, whatever the caller makes of it.
  const TestJob other(2);
  const Subprocess strangers_host({"env", "FARSIDE_SIZE=2", "FARSIDE_RANK=0",
                                   "FARSIDE_RENDEZVOUS=" + other.rendezvous(),
                                   FARSIDE_TEST_PROGRAMS "/mesh_node", "65534"});
  EXPECT_THAT(thrown<UsageError>([&] { other.start(1).get(); }), HasSubstr("another user"));
}

TEST(Rendezvous, BadOptionsAreRefused) {
  const auto refusal = [](const JobOptions& options) {
    return thrown<UsageError>([&] { runtime::complete(options); });
  };
  for (const char* place : {"host", "host:", "host:0", "host:65536", "host:8x", "::1:80", "@a:1"}) {
    EXPECT_THAT(refusal({.rendezvous = place}), HasSubstr("host:port")) << place;
  }
  EXPECT_EQ(base::split_host_port(":7").host, "127.0.0.1");
  EXPECT_THAT(refusal({.failure_timeout = std::chrono::milliseconds(1)}), HasSubstr("from 500"));
}

}  // namespace
}  // namespace farside::testing
