#include "objects/messaging/checked/rpc_races.hpp"
#include "objects/sync/checked/checking.hpp"

namespace farside::testing::checked_calls {
namespace {

using TextRpc = Rpc<std::string(std::string)>;

const RpcOptions kSmall = {.servers = {0}, .buffer_bytes = 512};
constexpr auto kEchoText = [](std::string_view text) { return text; };

/// The verdict with the object's code, which its specification must share.
Verdict verdict_of(Rank nodes, const Body& body) {
  const CheckReport code = check({.nodes = nodes}, body);
  const CheckReport abstract = check({.nodes = nodes, .abstract = true}, body);
  EXPECT_EQ(code.verdict, abstract.verdict)
      << (abstract.violation ? abstract.violation->message : abstract.cut_short);
  EXPECT_EQ(code.outcomes, abstract.outcomes);
  return code.verdict;
}

TEST(CheckedRpc, CallsOfTwoNodesAreHandledOnceEachInEitherOrder) {
  const Outcomes outcomes = verify(3, [](Node& node) {
    Word handled = 0;
    {
      Rpc<Word(Word)> rpc(node, "rpc", [&](Word value) { return value + ++handled; },
                          {.servers = {0}});
      if (node.rank() == 1) observe("first", rpc.call(0, 10));
      if (node.rank() == 2) observe("second", rpc.call(0, 20));
    }
    expect(handled == (node.rank() == 0 ? 2 : 0));
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"first", 11}, {"second", 22}}, {{"first", 12}, {"second", 21}}}));
}

TEST(CheckedRpc, AMessageLongerThanTheBufferArrivesWholeBothWays) {
  verify(2, [](Node& node) {
    TextRpc rpc(node, "rpc", kEchoText, kSmall);
    const std::string text(560, '\1');  // each of its words looks like a header
    if (node.rank() == 1) expect(rpc.call(0, text) == text && rpc.call(0, "").empty());
  });
}

TEST(CheckedRpc, ACallThatRacesTheServersEndFails) {
  EXPECT_EQ(verdict_of(2, rpc_races::call_races_close), Verdict::kVerified);
}

TEST(CheckedRpc, AManualServerSendsALongReplyBeforeItEnds) {
  EXPECT_EQ(verdict_of(2, rpc_races::long_reply_outlasts_server), Verdict::kVerified);
}

TEST(CheckedRpc, ALateReplyIsNotTakenForTheNext) {
  EXPECT_EQ(verdict_of(2, rpc_races::call_with_and_without_deadline), Verdict::kVerified);
}

/// Rank 1 puts to `target` and then calls rank 0, whose handler gets that word.
Body put_then_call(Rank target) {
  return [=](Node& node) {
    const Region<Word> word(node, "word");
    Rpc<Word(Rank)> rpc(node, "rpc", [&](Rank rank) { return node.read(word.on(rank)); },
                        {.servers = {0}});
    if (node.rank() != 1) return;
    node.put(word.on(target), 1);
    expect(rpc.call(0, target) == 1);
  };
}

TEST(CheckedRpc, AHandlerSeesEarlierPutsToItsOwnNodeOnly) {
  EXPECT_EQ(verdict_of(2, put_then_call(0)), Verdict::kVerified);
  EXPECT_EQ(verdict_of(2, put_then_call(1)), Verdict::kViolation);
}

TEST(CheckedRpc, ServersThatCallEachOtherFromTheirHandlersMayDeadlock) {
  const Body body = [](Node& node) {
    Rpc<int(int)> rpc(
        node, "rpc", [&](int hops) { return hops == 0 ? 0 : rpc.call(1 - node.rank(), hops - 1); });
    if (node.rank() == 0) rpc.call(1, 2);
  };
  EXPECT_EQ(verdict_of(2, body), Verdict::kViolation);
}

TEST(CheckedRpc, ARequestMayWaitBehindALongReplyThatIsNotTaken) {
  const auto body = [](std::size_t size) -> Body {
    return [=](Node& node) {
      const Region<Word> handled(node, "handled");
      const auto answer = [&](Word number) {
        node.put(handled.on(1), number);
        return std::string(number == 1 ? size : 0, 'x');
      };
      Rpc<std::string(Word)> rpc(node, "rpc", answer, kSmall);
      if (node.rank() == 0) return;
      const std::array futures = {rpc.post(0, 1), rpc.post(0, 2)};
      node.await([&] { return handled.local().load() == 2; });
    };
  };
  EXPECT_EQ(check({.nodes = 2, .abstract = true}, body(8)).verdict, Verdict::kVerified);
  EXPECT_EQ(verdict_of(2, body(1000)), Verdict::kViolation);
}

TEST(CheckedRpc, ADeadlineMayComeFirstOrNot) {
  const Outcomes outcomes = verify(2, [](Node& node) {
    TextRpc rpc(node, "rpc", kEchoText, kSmall);
    if (node.rank() == 0) return;
    const auto reply = rpc.call_until(Deadline::clock::now() + std::chrono::seconds(1), 0, "late");
    observe("in time", reply == "late" ? 1 : 0);
    expect(rpc.call(0, "next") == "next");
  });
  EXPECT_EQ(outcomes.size(), 2U);
}

}  // namespace
}  // namespace farside::testing::checked_calls
