#include <gmock/gmock.h>
#include <netinet/in.h>

#include <barrier>
#include <thread>

#include "membership/call.hpp"
#include "membership/frame.hpp"
#include "membership/party.hpp"
#include "membership/reception.hpp"
#include "runtime/options.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

void expect_one_job(const std::vector<membership::Roster>& rosters) {
  for (const membership::Roster& roster : rosters) {
    EXPECT_THAT(roster.cards, ElementsAre("card 0", "card 1", "card 2", "card 3", "card 4"));
  }
}

TEST(Rendezvous, EveryNodeGetsTheCards) {
  for (const char* host : {"", "127.0.0.1", "localhost"}) {
    const Party party(5, host);
    expect_one_job(party.meet());
    expect_one_job(party.meet());  // the same name and port serve again
  }
}

TEST(Rendezvous, WorksOverIpv6) {
  const Party party(5, "[::1]");
  if (party.rendezvous().empty()) GTEST_SKIP() << "no IPv6 loopback";
  const std::vector<membership::Roster> rosters = party.meet();
  expect_one_job(rosters);
  EXPECT_EQ(rosters[3].address, "::1");
}

/// The resolver refuses an empty label without asking a server.
constexpr const char* kUnknownHost = "no..name";

TEST(Rendezvous, ANameThatNeverResolvesIsReportedOnEveryNode) {
  for (const Rank rank : {0, 1}) {
    membership::Invitation me = Party(2).invitation(rank);
    me.rendezvous = std::string(kUnknownHost) + ":7000";
    me.timeout = std::chrono::milliseconds(200);
    EXPECT_THAT(thrown<Error>([&] { membership::meet(me); }),
                HasSubstr(me.rendezvous + ": the name is not known"));
  }
}

TEST(Rendezvous, AnAddressOrInterfaceSaysWhereANodeListens) {
  const Party party(2);
  membership::Invitation host = party.invitation(0);
  host.rendezvous = kUnknownHost + host.rendezvous.substr(host.rendezvous.rfind(':'));
  host.address = "lo";
  auto hosting = Party::start(host);
  membership::Invitation guest = party.invitation(1);
  guest.address = "nosuch0";
  EXPECT_THAT(thrown<UsageError>([&] { membership::meet(guest); }),
              HasSubstr("FARSIDE_ADDRESS is \"nosuch0\""));
  guest.address = "127.0.0.1";
  EXPECT_EQ(membership::meet(guest).address, "127.0.0.1");
  EXPECT_EQ(hosting.get().address, "127.0.0.1");
}

TEST(Rendezvous, ALauncherCanStandIn) {
  struct Shared {
    std::vector<std::string> rows{5};
    std::barrier<> all{5};
  } shared;
  struct Launcher : membership::Exchange {
    Launcher(Shared& all, Rank rank) : shared(all), row(static_cast<std::size_t>(rank)) {}
    std::vector<std::string> gather(std::string_view mine) override {
      shared.rows[row] = mine;
      shared.all.arrive_and_wait();
      std::vector<std::string> rows = shared.rows;
      shared.all.arrive_and_wait();
      return rows;
    }
    std::string secret() override { return {}; }
    Shared& shared;
    std::size_t row;
  };
  const Party party(5, "");
  std::vector<membership::Roster> rosters(5);
  std::vector<std::jthread> nodes;
  nodes.reserve(rosters.size());
  for (Rank rank = 0; rank < 5; ++rank) {
    nodes.emplace_back([&, rank] {
      Launcher launcher(shared, rank);
      rosters[launcher.row] = membership::meet(party.invitation(rank), launcher);
    });
  }
  nodes.clear();
  expect_one_job(rosters);
}

TEST(Rendezvous, WhoDoesNotBelongIsToldWhyAndHarmsNothing) {
  const Party party(2);
  auto host = party.start(0);
  const auto refusal = [&](auto change) {
    membership::Invitation stranger = party.invitation(1);
    change(stranger);
    return thrown<UsageError>([&] { membership::meet(stranger); });
  };
  EXPECT_THAT(refusal([](auto& it) { it.secret = "a guess"; }), HasSubstr("secret is wrong"));
  EXPECT_THAT(refusal([](auto& it) { it.secret = ""; }), HasSubstr("secret is wrong"));
  EXPECT_THAT(refusal([](auto& it) { it.job = "other"; }), HasSubstr("in job \"other\""));
  EXPECT_THAT(refusal([](auto& it) { it.size = 9; }), HasSubstr("9 nodes"));
  EXPECT_THAT(refusal([](auto& it) { it.terms = "Farside 2"; }),
              AllOf(HasSubstr("Farside 1"), HasSubstr("Farside 2")));
  EXPECT_THAT(refusal([](auto& it) { it.rank = 0; }), HasSubstr("start one rank 0"));
  const membership::Roster member = party.start(1).get();
  EXPECT_EQ(member.cards, host.get().cards);
}

/// Shakes hands with rank 0 as `rank`, and does no more.
membership::Link check_in(const Party& party, Rank rank) {
  const membership::Invitation me = party.invitation(rank);
  const membership::Credentials credentials{{me.job, me.size, me.terms, rank, {}}, me.secret};
  const std::string local = "@farside/" + std::to_string(geteuid()) + "/" + me.job + "/0";
  membership::Poller poller;
  membership::Call call(0, me.rendezvous.empty() ? local : me.rendezvous, credentials, poller, 0);
  for (const auto end = membership::Clock::now() + kProcessPatience;
       membership::Clock::now() < end;) {
    poller.wait_until(std::min(call.pursue(), end));
    if (auto met = call.hear()) return std::move(met->link);
  }
  throw Error(call.trouble());
}

TEST(Rendezvous, ARankIsTakenOnce) {
  const Party party(3);
  auto host = party.start(0);
  const membership::Link first = check_in(party, 1);
  EXPECT_THAT(thrown<UsageError>([&] { party.start(1).get(); }), HasSubstr("a rank 1 already"));
}

TEST(Rendezvous, ANodeThatDiesWhileItStartsIsNamedToAll) {
  for (const char* host : {"", "127.0.0.1"}) {
    const Party party(3, host);
    auto first = party.start(0);
    membership::Link witness = check_in(party, 1);
    check_in(party, 2);
    EXPECT_THAT(thrown<PeerError>([&] { first.get(); }), HasSubstr("rank 2"));
    std::optional<std::string> word;
    ASSERT_TRUE(comes_true([&] {
      witness.receive();
      word = witness.next();
      return word.has_value();
    }));
    EXPECT_EQ(membership::Frame::parse(word.value_or("")).number, 2);
  }
}

TEST(Rendezvous, ACauseThatOneNodeGivesIsPassedOn) {
  const Party party(4);
  auto host = party.start(0);
  membership::Link witness = check_in(party, 1);
  witness.send(membership::Frame{membership::Frame::kGaveUp, 3, "it died"}.bytes());
  EXPECT_EQ(thrown<PeerError>([&] { host.get(); }), "rank 3 failed: it died");
}

TEST(Rendezvous, TheFirstToRunOutOfTimeLearnsWhoIsMissing) {
  const Party party(4);
  auto host = party.start(0);
  membership::Invitation hasty = party.invitation(2);
  hasty.timeout = std::chrono::seconds(1);
  EXPECT_THAT(thrown<Error>([&] { membership::meet(hasty); }),
              StartsWith("ranks 1, 3 did not join"));
  EXPECT_THAT(thrown<Error>([&] { host.get(); }), StartsWith("ranks 1, 3 did not join"));
}

TEST(Rendezvous, GarbageSilenceAndAFloodHarmNothing) {
  const Party party(2);
  auto host = party.start(0);
  const membership::Address door = membership::Address::resolve(party.rendezvous()).at(0);
  const auto knock = [&] {
    membership::Socket fd;
    EXPECT_TRUE(comes_true([&] {
      fd = membership::Socket([] { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); });
      return connect(fd.get(), door.get(), door.size()) == 0;
    }));
    return membership::Link(std::move(fd));
  };
  const auto is_sent_away = [](membership::Link& link) {
    return comes_true([&] { return link.receive() >= membership::Link::Input::kClosed; });
  };
  for (const std::size_t size : {0U, 100U, 100'000U}) {
    membership::Link noisy = knock();
    noisy.send(std::string(size, '\xff'));
    EXPECT_TRUE(is_sent_away(noisy));
  }
  std::vector<membership::Link> silent(2 * membership::Reception::kMaxStrangers);
  std::ranges::generate(silent, knock);
  EXPECT_TRUE(is_sent_away(silent.front()));
  const membership::Roster member = party.start(1).get();
  EXPECT_EQ(member.cards, host.get().cards);
}

TEST(Rendezvous, ANodeKeepsLinksOnlyToItsNeighbours) {
  for (const membership::Roster& roster : Party(32, "").meet()) {
    EXPECT_EQ(roster.outbound.size(), 6U);  // 1, 2 and 8 places away, either way
    EXPECT_EQ(roster.inbound.size(), 6U);
    EXPECT_EQ(roster.cards.back(), "card 31");
  }
}

TEST(Rendezvous, WithNoSecretAdmitsOnlyItsOwnUser) {
  const Party party(2);
  const auto as_user = [&](const Words& user, Rank rank) {
    Words words = {"env", "FARSIDE_SIZE=2", "FARSIDE_RANK=" + std::to_string(rank),
                   "FARSIDE_RENDEZVOUS=" + party.rendezvous(), FARSIDE_TEST_PROGRAMS "/mesh_node"};
    words.insert(words.end(), user.begin(), user.end());
    return words;
  };
  if (geteuid() != 0) GTEST_SKIP() << "only root can be two users";
  const Subprocess host(as_user({}, 0));
  EXPECT_THAT(run_command(as_user({"65534"}, 1)).out, HasSubstr("another user"));
  const Subprocess member(as_user({}, 1));
  EXPECT_THAT(member.await_lines(1), ElementsAre("joined at 127.0.0.1"));

  // Rank 0 judges for itself, whatever the caller makes of it.
  const Party other(2);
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
  EXPECT_EQ(membership::split_place(":7").host, "127.0.0.1");
  EXPECT_THAT(refusal({.failure_timeout = std::chrono::milliseconds(1)}), HasSubstr("from 500"));
}

}  // namespace
}  // namespace farside::testing
