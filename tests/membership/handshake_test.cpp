#include <gmock/gmock.h>

#include <array>
#include <random>

#include "membership/parsers.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using StepOutcome = membership::Step::Outcome;

std::array<std::string, 3> honest_messages() {
  std::array<std::string, 3> messages;
  const Conversation talk = converse(credentials_of(1), credentials_of(0), [&](int i, auto& bytes) {
    messages.at(static_cast<std::size_t>(i)) = bytes;
  });
  EXPECT_EQ(talk.caller.peer.card, "card 0");
  EXPECT_EQ(talk.callee.peer.card, "card 1");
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
    const Wire wire = [&](int i, std::string& bytes) {
      if (i == which) bytes = recording.at(static_cast<std::size_t>(i));
    };
    return converse(credentials_of(1), credentials_of(0), wire, 'x');
  };
  EXPECT_THAT(replay(1).callee.objection.reason, HasSubstr("secret is wrong"));
  EXPECT_THAT(replay(2).caller.objection.reason, HasSubstr("does not know the job's secret"));
}

TEST(Handshake, AnotherProtocolIsNamed) {
  const Conversation talk = converse(credentials_of(1), credentials_of(0), [](int, auto& bytes) {
    bytes.replace(bytes.find("vous 2"), 6, "vous 9");
  });
  EXPECT_EQ(talk.caller.outcome, StepOutcome::kRefused);
  EXPECT_THAT(talk.caller.objection.reason, HasSubstr("rendezvous 9"));
}

TEST(Handshake, SurvivesMutations) {
  const std::array<std::string, 3> honest = honest_messages();
  const std::string table = membership::Table{{"a:1", "b:2", "c:3"}, {"a", "b", "c"}}.bytes();
  const auto news = std::make_shared<membership::News>();
  news->changes = {{0, 4, {{.rank = 2, .cause = "cut off"}}}};
  const std::array later = {
      table, membership::Frame{membership::Frame::kTable, 0, table}.bytes(),
      membership::encode({{.kind = membership::Packet::kNews, .news = news}})};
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
