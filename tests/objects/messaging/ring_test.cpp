#include <gmock/gmock.h>

#include <mutex>
#include <random>

#include "farside/objects/barrier.hpp"
#include "farside/objects/ring_buffer.hpp"
#include "support/jobs.hpp"
#include "support/messages.hpp"
#include "support/seeds.hpp"

namespace farside::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using Bytes = std::vector<std::byte>;

std::vector<Bytes> random_messages(std::mt19937& random, std::size_t capacity) {
  std::vector<Bytes> messages;
  for (int left = scaled(400); left > 0; --left) {
    const std::size_t most = random() % 8 == 0 ? capacity : std::min<std::size_t>(capacity, 80);
    const std::size_t size = random() % 8 == 0 ? most : random() % (most + 1);
    messages.push_back(message_of(messages.size(), size));
  }
  return messages;
}

void send_somehow(Node& node, RingBuffer& ring, std::span<const Bytes> left, std::mt19937& random) {
  while (!left.empty()) {
    const std::size_t count = std::min<std::size_t>(left.size(), 1 + random() % 5);
    if (count == 1) {
      node.await([&] { return ring.try_send(left[0]); });
    } else if (count == 2) {
      for (const Bytes& message : left.first(count)) ring.send(message);
    } else if (count == 3) {
      for (const Bytes& message : left.first(count)) {
        ring.send_in_place(message.size(),
                           [&](auto to) { std::ranges::copy(message, to.begin()); });
      }
    } else {
      ring.send_batch(std::vector<RingBuffer::Message>(left.data(), left.data() + count));
    }
    left = left.subspan(count);
  }
}

Bytes receive_somehow(Node& node, RingBuffer& ring, std::mt19937& random) {
  const auto way = random() % 5;
  if (way == 0) return ring.receive();
  Bytes message(ring.capacity());
  std::optional<std::size_t> size;
  if (way == 1) size = ring.receive(message);
  if (way == 2) node.await([&] { return (size = ring.try_receive(message)).has_value(); });
  if (way == 3) {
    const std::span<const std::byte> in_place = ring.peek().view();
    std::ranges::copy(in_place, message.begin());
    size = in_place.size();
    ring.pop();
  }
  if (way == 4) {
    ring.receive_in_place([&](RingBuffer::Message in_place) {
      expect(reinterpret_cast<std::uintptr_t>(in_place.data()) % sizeof(Word) == 0);
      std::ranges::copy(in_place, message.begin());
      size = in_place.size();
    });
  }
  message.resize(size.value_or(0));
  return message;
}

TEST(Ring, DeliversRandomMessagesInOrder) {
  const std::array<std::size_t, 5> capacities = {1, 100, 256, 5000, 1 << 16};
  for (Word seed = 0; seed < seeds(5); ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 shared(seed);
    const std::size_t capacity = capacities.at(seed % capacities.size());
    const std::vector<Bytes> messages = random_messages(shared, capacity);
    run_nodes(seed % 2 == 0 ? 2 : 3, [&](Node& node) {
      RingBuffer ring(node, "ring", {.writer = 1, .capacity = capacity});
      std::mt19937 random(3 * seed + node.rank());
      if (node.rank() == 1) return send_somehow(node, ring, messages, random);
      for (const Bytes& message : messages) expect(receive_somehow(node, ring, random) == message);
      expect(!ring.try_receive());
    });
  }
}

TEST(Ring, HoldsItsCapacityAndIsReportedInBatches) {
  run_nodes(2, [](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = 1024});
    Barrier barrier(node, "barrier");
    std::size_t count = 0;
    while (node.rank() == 0 && ring.try_send(message_of(count, 8))) ++count;
    barrier.arrive_and_wait();
    const Word puts = node.counters().puts;
    while (node.rank() == 1 && ring.try_receive() == message_of(count, 8)) ++count;
    EXPECT_EQ(count, 64);
    EXPECT_LE(node.counters().puts - puts, 8);
  });
}

TEST(Ring, ServesASubsetOrNobody) {
  run_nodes(3, [](Node& node) {
    if (node.rank() == 0) {
      RingBuffer alone(node, "alone", {.capacity = 8, .participants = {0}});
      for (int round = 0; round < 3; ++round) EXPECT_TRUE(alone.try_send(message_of(0, 8)));
      return;
    }
    RingBuffer ring(node, "ring", {.writer = 2, .participants = {1, 2}});
    if (node.rank() == 2) return ring.send(message_of(0, ring.capacity()));
    expect(ring.receive() == message_of(0, 1 << 20));
  });
}

TEST(Ring, RefusesBadOptions) {
  run_nodes(2, [](Node& node) {
    const auto error_of = [&](const RingOptions& options) {
      return thrown<UsageError>([&] { const RingBuffer ring(node, "ring", options); });
    };
    EXPECT_THAT(error_of({.capacity = 0}), HasSubstr("capacity of \"ring\" is 0 bytes"));
    EXPECT_THAT(error_of({.capacity = SIZE_MAX}), HasSubstr("choose from 1 to"));
    EXPECT_THAT(error_of({.writer = 2}), HasSubstr("is rank 2, which takes no part"));
  });
}

TEST(Ring, RefusesBadCallsAndLosesNothing) {
  run_nodes(2, [](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = 20});
    Barrier barrier(node, "barrier");
    const Bytes fits = message_of(0, 20);
    const Bytes large = message_of(1, 21);
    if (node.rank() == 0) {
      EXPECT_THAT(thrown<RangeError>([&] { ring.send(large); }),
                  AllOf(HasSubstr("21 bytes"), HasSubstr("capacity is 20")));
      const std::vector<RingBuffer::Message> batch = {{}, large};
      EXPECT_THROW(ring.send_batch(batch), RangeError);
      EXPECT_THAT(thrown<UsageError>([&] { ring.receive(); }), HasSubstr("is the writer"));
    } else {
      EXPECT_THAT(thrown<UsageError>([&] { ring.send(fits); }), HasSubstr("only its writer"));
      EXPECT_THAT(thrown<UsageError>([&] { ring.pop(); }), HasSubstr("no message to pop"));
    }
    barrier.arrive_and_wait();
    if (node.rank() == 0) return ring.send(fits);
    Bytes small(19);
    EXPECT_THAT(thrown<RangeError>([&] { ring.receive(small); }), HasSubstr("has 20 bytes"));
    EXPECT_EQ(ring.receive(), fits);
  });
}

TEST(Ring, AFunctionThatThrowsOrCallsTheRingChangesNothing) {
  run_nodes(2, [](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = 64});
    const auto refuse = [](auto) { throw std::domain_error("not now"); };
    const auto try_both = [&](std::size_t number) {
      const auto in_place = [&](auto function) {
        node.rank() == 0 ? ring.send_in_place(8, function) : ring.receive_in_place(function);
      };
      const auto pass = [&](auto) {
        if (node.rank() == 0) return ring.send(message_of(number, 8));
        Bytes message(8);
        ring.receive(message);
        EXPECT_EQ(message, message_of(number, 8));
      };
      EXPECT_THAT(thrown<UsageError>([&] { in_place(pass); }), HasSubstr("in another call of it"));
      EXPECT_THROW(in_place(refuse), std::domain_error);
      pass(0);
    };
    try_both(0);                              // the ring's first call,
    try_both(1);                              // a later one of the same thread,
    node.spawn([&] { try_both(2); }).join();  // and another thread's
    if (node.rank() == 0) {
      EXPECT_THROW(ring.send_in_place(65, refuse), RangeError);
    }
  });
}

TEST(Ring, APeekedMessageThatOutlivesItsRingIsRefused) {
  run_nodes(2, [](Node& node) {
    LocalSpan<std::byte> peeked;
    {
      RingBuffer ring(node, "ring", {.capacity = 64});
      if (node.rank() == 0) return ring.send(message_of(0, 8));
      peeked = ring.peek();
    }
    EXPECT_THROW(std::ignore = peeked[0].load(), UsageError);
    EXPECT_THROW(std::ignore = peeked.view(), UsageError);
  });
}

/// Runs `before` on the writer, fails `victim`, and runs `after` on the other.
void fail_one(Rank victim, const std::function<void(RingBuffer&)>& before,
              const std::function<void(RingBuffer&)>& after) {
  errors_of(2, [&](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = 64});
    if (node.rank() == 0) before(ring);
    node.global_fence();
    const Region<Word> ready(node, "ready");
    if (node.rank() == victim) {
      node.await([&] { return ready.local().load() == 1; });
      throw std::runtime_error("the victim fails");
    }
    node.put(ready.on(victim), 1);
    EXPECT_THROW(node.await([] { return false; }, {victim}), PeerError);
    EXPECT_THAT(thrown<PeerError>([&] { after(ring); }),
                HasSubstr("rank " + std::to_string(victim)));
  });
}

TEST(Ring, GivesWhatAFailedWriterSentAndThenNamesIt) {
  std::size_t received = 0;
  const auto send = [](RingBuffer& ring) {
    for (std::size_t number = 0; number < 3; ++number) ring.send(message_of(number, 8));
  };
  fail_one(0, send, [&](RingBuffer& ring) {
    while (received < 3 && ring.receive() == message_of(received, 8)) ++received;
    EXPECT_THROW(std::ignore = ring.try_receive(), PeerError);
    ring.receive();
  });
  EXPECT_EQ(received, 3);
}

TEST(Ring, NamesAFailedReader) {
  bool tried = false;
  fail_one(
      1, [](RingBuffer&) {},
      [&](RingBuffer& ring) {
        tried = true;
        ring.send({});
      });
  EXPECT_TRUE(tried);
}

TEST(Ring, AReaderMayFailWhileAMessageIsBuiltForIt) {
  bool tried = false;
  errors_of(2, [&](Node& node) {
    RingBuffer ring(node, "ring");
    const Region<Word> ready(node, "ready");
    if (node.rank() == 1) {
      node.await([&] { return ready.local().load() == 1; });
      throw std::runtime_error("the victim fails");
    }
    ring.send_in_place(5000, [&](std::span<std::byte> message) {
      node.put(ready.on(1), 1);
      EXPECT_THROW(node.await([] { return false; }, {1}), PeerError);
      std::ranges::fill(message, std::byte{1});
    });
    EXPECT_THROW(ring.send({}), PeerError);
    tried = true;
  });
  EXPECT_TRUE(tried);
}

TEST(Ring, ABatchLeftOpenDoesNotStopTheNextSender) {
  run_nodes(2, [](Node& node) {
    RingBuffer ring(node, "ring", {.capacity = 64});
    if (node.rank() == 1) {
      for (std::size_t n = 0; n < 2; ++n) EXPECT_EQ(ring.receive(), message_of(n, 8));
      return;
    }
    std::mutex turn;
    std::unique_lock mine(turn);
    const Buffer<Word> sent(node);
    Thread first = node.spawn([&] {
      const Batch batch(node);
      ring.send(message_of(0, 8));
      sent.local().store(1);
      const std::scoped_lock blocked(turn);
    });
    node.await([&] { return sent.local().load() == 1; });
    ring.send(message_of(1, 8));
    mine.unlock();
  });
}

}  // namespace
}  // namespace farside::testing
