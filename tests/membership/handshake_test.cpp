#include <gmock/gmock.h>

#include <array>
#include <random>

#include "membership/parsers.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using StepOutcome = membership::HandshakeStep::Outcome;

std::array<std::string, 3> honest_messages() {
  std::array<std::string, 3> messages;
  const HandshakeRun run =
      run_handshake(credentials_of(1), credentials_of(0),
                    [&](int i, auto& bytes) { messages.at(static_cast<std::size_t>(i)) = bytes; });
  EXPECT_EQ(run.caller.peer.node_info, "info 0");
  EXPECT_EQ(run.callee.peer.node_info, "info 1");
  return messages;
}

TEST(Handshake, TheSecretIsNotSent) {
  const membership::Credentials host = credentials_of(0);
  for (const std::string& message : honest_messages()) {
    EXPECT_THAT(message, Not(HasSubstr(host.secret)));
  }
}

TEST(Handshake, ARecordingConvincesNeitherSide) {
  const std::array<std::string, 3> recording = honest_messages();
  const auto replay = [&](int which) {
    const Tamper tamper = [&](int i, std::string& bytes) {
      if (i == which) bytes = recording.at(static_cast<std::size_t>(i));
    };
    return run_handshake(credentials_of(1), credentials_of(0), tamper, 'x');
  };
  EXPECT_THAT(replay(1).callee.rejection.reason, HasSubstr("secret is wrong"));
  EXPECT_THAT(replay(2).caller.rejection.reason, HasSubstr("does not know the job's secret"));
}

TEST(Handshake, AnotherProtocolIsNamed) {
  const HandshakeRun run =
      run_handshake(credentials_of(1), credentials_of(0),
                    [](int, auto& bytes) { bytes.replace(bytes.find("vous 2"), 6, "vous 9"); });
  EXPECT_EQ(run.caller.outcome, StepOutcome::kRejected);
  EXPECT_THAT(run.caller.rejection.reason, HasSubstr("rendezvous 9"));
}

TEST(Handshake, SurvivesMutations) {
  const std::array<std::string, 3> honest = honest_messages();
  const std::string table = membership::NodeTable{{"a:1", "b:2", "c:3"}, {"a", "b", "c"}}.bytes();
  const auto gossip = std::make_shared<membership::Gossip>();
  gossip->changes = {{0, 4, {{.rank = 2, .cause = "cut off"}}}};
  const std::array later = {
      table, membership::StartupMessage{membership::StartupMessage::kTable, 0, table}.bytes(),
      membership::encode({{.kind = membership::Packet::kGossip, .gossip = gossip}})};
  for (unsigned seed = 0; seed < seeds(4000); ++seed) {
    std::minstd_rand random(seed + 1);
    const unsigned choice = seed % 8;
    std::string bytes = choice < 3    ? honest.at(choice)
                        : choice == 7 ? later.at(seed % 3)
                                      : std::string(300, choice == 6 ? '\5' : '\0');
    random.discard(2);
    for (auto edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
      const std::size_t at = random() % bytes.size();
      bytes.replace(at, random() % 8 == 0 ? bytes.size() : 1, 1, static_cast<char>(random()));
    }
    ASSERT_TRUE(rendezvous_survives(static_cast<char>(choice) + bytes)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace farside::testing
