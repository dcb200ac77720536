#include "objects/sync/checked/checking.hpp"
#include "support/messages.hpp"

namespace farside::testing {
namespace {

using Sizes = std::vector<std::size_t>;
using Bytes = std::vector<std::byte>;

enum class Style { kBlocking, kTrying, kInPlace, kBuiltInPlace };

void write(Node& node, RingBuffer& ring, const std::vector<Bytes>& messages, Style style) {
  if (style == Style::kInPlace) {
    return ring.send_batch(std::vector<RingBuffer::Message>(messages.begin(), messages.end()));
  }
  for (const Bytes& message : messages) {
    if (style == Style::kBlocking) ring.send(message);
    if (style == Style::kTrying) node.await([&] { return ring.try_send(message); });
    if (style != Style::kBuiltInPlace) continue;
    ring.send_in_place(message.size(), [&](auto to) { std::ranges::copy(message, to.begin()); });
  }
}

Bytes read(Node& node, RingBuffer& ring, Style style) {
  if (style == Style::kBlocking) return ring.receive();
  if (style == Style::kTrying) {
    std::optional<Bytes> message;
    node.await([&] { return (message = ring.try_receive()).has_value(); });
    return message.value_or(Bytes());
  }
  if (style == Style::kBuiltInPlace) {
    Bytes message;
    ring.receive_in_place([&](auto from) { message.assign(from.begin(), from.end()); });
    return message;
  }
  const LocalSpan<std::byte> in_place = ring.peek();
  Bytes message(in_place.size());
  in_place.load(message);
  ring.pop();
  return message;
}

Body stream(std::size_t capacity, const Sizes& sizes, Style style) {
  std::vector<Bytes> messages;
  for (const std::size_t size : sizes) messages.push_back(message_of(messages.size(), size));
  return [=](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = capacity});
    if (node.rank() == 0) return write(node, ring, messages, style);
    for (const Bytes& message : messages) expect(read(node, ring, style) == message);
    expect(!ring.try_peek(), "nothing is repeated");
  };
}

class CheckedRingInStyle : public ::testing::TestWithParam<Style> {};

INSTANTIATE_TEST_SUITE_P(All, CheckedRingInStyle,
                         ::testing::Values(Style::kBlocking, Style::kTrying, Style::kInPlace,
                                           Style::kBuiltInPlace));

TEST_P(CheckedRingInStyle, WrapsWithAnyLength) {
  verify(2, stream(32, {8, 0, 11, 3, 32, 8}, GetParam()));
}

TEST_P(CheckedRingInStyle, WaitsForTheSlowerOfTwoReaders) {
  verify(3, stream(32, {8, 8, 8}, GetParam()));
}

TEST_P(CheckedRingInStyle, HasACapacityOfOneByte) { verify(2, stream(1, {1, 0, 1}, GetParam())); }

// The first record is too short to be reported, and the second needs the whole ring.
TEST_P(CheckedRingInStyle, FetchesATailThatIsNotReported) {
  verify(2, stream(256, {8, 256, 8}, GetParam()));
}

TEST(CheckedRing, RefusesOnlyUntilTheReaderHasRead) {
  const Outcomes outcomes = verify(2, [](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = 8});
    Barrier barrier(node, "barrier");
    bool sent = false;
    if (node.rank() == 0) {
      expect(ring.try_send(message_of(0, 8)), "an empty ring has room");
      sent = ring.try_send(message_of(1, 8));
      observe("sent", sent ? 1 : 0);
    } else {
      expect(ring.receive() == message_of(0, 8));
    }
    barrier.arrive_and_wait();
    if (node.rank() == 0 && !sent) expect(ring.try_send(message_of(1, 8)), "all was read");
    if (node.rank() == 1) expect(ring.receive() == message_of(1, 8));
  });
  EXPECT_EQ(outcomes, (Outcomes{{{"sent", 0}}, {{"sent", 1}}}));
}

Body send_then_try(bool with_barrier) {
  return [with_barrier](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = 32});
    Barrier barrier(node, "barrier");
    if (node.rank() == 0) ring.send(message_of(0, 8));
    if (with_barrier) barrier.arrive_and_wait();
    if (node.rank() != 0) expect(ring.try_receive() == message_of(0, 8));
  };
}

TEST(CheckedRing, DeliversAcrossABarrier) {
  verify(3, send_then_try(true));
  refute(3, send_then_try(false));
}

TEST(CheckedRing, PassesFromThreadToThread) {
  verify(2, [](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = 32});
    const auto step = [&](std::size_t number) {
      if (node.rank() == 0) return ring.send(message_of(number, 8));
      expect(ring.receive() == message_of(number, 8));
    };
    step(0);
    node.spawn([&] { step(1); }).join();
    step(2);
  });
}

TEST(CheckedRing, AMessageToBuildDoesNotStartAsZeroes) {
  refute(1, [](Node& node) {
    RingBuffer ring(node, "ring");
    ring.send_in_place(8, [](std::span<std::byte> bytes) { expect(bytes[0] == std::byte{0}); });
  });
}

TEST(CheckedRing, MayOverwriteWhatWasPopped) {
  refute(2, [](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = 16});
    if (node.rank() == 0) {
      for (std::size_t number = 0; number < 2; ++number) ring.send(message_of(number, 8));
      return;
    }
    const LocalSpan<std::byte> in_place = ring.peek();
    ring.pop();
    expect(in_place[0].load() == message_of(0, 8)[0]);
  });
}

}  // namespace
}  // namespace farside::testing
