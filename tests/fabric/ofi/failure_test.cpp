#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <thread>
#include <tuple>

#include "base/codec.hpp"
#include "fabric/ofi/engine.hpp"
#include "fabric/ofi/network.hpp"
#include "support/command.hpp"
#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

struct OfiFailure : ::testing::Test, OfiNetwork {};

Word read_word(const OfiNode& node, fabric::Target from) {
  Word value = 0;
  node.endpoint->read(&value, from, sizeof value);
  return value;
}

base::Address listener_of(const OfiNode& node) {
  const auto [name] = base::decode<std::tuple<std::string>>(node.connect_request);
  return base::Address::resolve(name).at(0);
}

base::Descriptor connect_and_send(const base::Address& address, std::string_view words) {
  base::Descriptor line(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  EXPECT_EQ(connect(line.get(), address.get(), address.size()), 0);
  send(line.get(), words.data(), words.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  return line;
}

TEST_F(OfiFailure, NothingLandsFromAPeerThatIsShutOut) {
  read_word(a, b.target());
  b.fabric->shut_out(0);
  EXPECT_THAT(thrown<PeerError>([&] {
                a.endpoint->put_word(b.target(), 1);
                a.global_fence();
              }),
              HasSubstr("rank 1 failed: its data connection broke"));
  EXPECT_EQ(a.lost, 1);
  EXPECT_EQ(b.load(0), 0U);

  b.fabric->shut_out(2);  // before it has connected
  EXPECT_THROW(c.endpoint->put_word(b.target(), 1), PeerError);
}

TEST_F(OfiFailure, SurvivorsGoOnOnceTheDeadAreWrittenOff) {
  a.drops_requests = true;
  const fabric::Ticket lost = a.endpoint->get(a.place(), b.target(), sizeof(Word));
  a.drops_requests = false;
  b.dead = true;
  a.endpoint->put_word(c.target(), 1);
  EXPECT_THAT(thrown<PeerError>([&] { a.global_fence(); }), HasSubstr("it was killed"));
  EXPECT_EQ(c.load(0), 1U);

  a.endpoint->write_off(1);
  a.endpoint->put_word(c.target(), 2);
  a.global_fence();
  EXPECT_EQ(c.load(0), 2U);
  EXPECT_TRUE(a.endpoint->quiet());
  EXPECT_TRUE(a.endpoint->drained(lost));
  EXPECT_THROW(a.wait(lost), PeerError);
}

TEST(OfiTimeout, EndsAWaitWithTheRemedy) {
  const OfiNetwork net({.timeout = 200ms});
  net.a.drops_requests = true;
  EXPECT_THAT(thrown<PeerError>([&] { read_word(net.a, net.b.target()); }),
              HasSubstr("no data connection could be made for 200 ms; let TCP pass"));
}

TEST(OfiTimeout, IsThirtySecondsByDefault) {
  using fabric::ofi::Engine;
  OfiNetwork net;
  net.a.drops_requests = true;
  Engine engine(net.a, {.timeout = fabric::ofi::default_timeout("192.0.2.1")});
  const fabric::ofi::Session& session = engine.session_with(1);
  const std::scoped_lock lock(engine);
  std::chrono::milliseconds silence(0);
  for (; !session.broken() && silence < 60s; silence += Engine::kCheckInterval)
    engine.check_peers();
  EXPECT_EQ(silence, 30s + Engine::kCheckInterval);
}

TEST(OfiTimeout, AFirstConnectionOutlastsAnOutage) {
  const auto set_loopback = [](short flags) {
    const base::Descriptor any(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    ifreq request = {};
    std::strcpy(request.ifr_name, "lo");  // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    request.ifr_flags = flags;
    ASSERT_EQ(ioctl(any.get(), SIOCSIFFLAGS, &request), 0);
  };
  bool isolated = false;
  std::jthread([&] {
    isolated = unshare(CLONE_NEWNET) == 0;
    if (!isolated) return;
    set_loopback(IFF_UP);
    const OfiNetwork net;
    set_loopback(0);
    net.a.endpoint->put_word(net.b.target(), 7);
    std::this_thread::sleep_for(250ms);
    set_loopback(IFF_UP);
    net.a.global_fence();
    EXPECT_EQ(net.b.load(0), 7U);
  }).join();
  if (!isolated) GTEST_SKIP() << "this user may not make a network namespace";
}

TEST_F(OfiFailure, ARequestOutOfBoundsIsRefusedWholeAndItsSenderIsLost) {
  const std::array<Word, 2> values = {1, 2};
  a.endpoint->put_value(b.target(OfiNode::kWords - 1), &values, sizeof values);
  EXPECT_THROW(a.global_fence(), PeerError);
  EXPECT_EQ(read_word(c, b.target(OfiNode::kWords - 1)), 0U);
  EXPECT_TRUE(comes_true([&] { return b.endpoint->serve(), b.lost == 0; }));
}

TEST_F(OfiFailure, AWrongTokenOpensNothing) {
  a.drops_requests = true;
  const fabric::Ticket ticket = a.endpoint->get(a.place(), b.target(), sizeof(Word));
  std::string forged = a.connect_request;
  forged.back() ^= 1;
  c.fabric->answer(0, forged);
  EXPECT_THROW(read_word(c, a.target()), PeerError);

  b.words()[0] = 7;
  b.fabric->answer(0, a.connect_request);
  a.wait(ticket);
  EXPECT_EQ(a.load(0), 7U);
}

TEST_F(OfiFailure, StrangersOnTheDataPortHarmNothing) {
  read_word(a, b.target());
  const base::Address address = listener_of(a);
  ASSERT_EQ(address.host(), "127.0.0.1");
  const std::ptrdiff_t files_before = open_files();

  std::vector<base::Descriptor> strangers;
  for (const std::string& words :
       {std::string(), std::string("GET / HTTP/1.1\r\n\r\n"), std::string(100'000, '\xff'),
        std::string(sizeof(fabric::ofi::Token) - 1, '\0'),
        std::string(sizeof(fabric::ofi::Token), '\0')}) {
    strangers.push_back(connect_and_send(address, words));
    connect_and_send(address, words);  // and one that hangs up
  }
  for (Word n = 1; n <= 20; ++n) {
    a.endpoint->put_word(c.target(), n);  // the first needs the listener
    a.endpoint->put_word(b.target(), n);
    a.global_fence();
    EXPECT_EQ(b.load(0) + c.load(0), 2 * n);
  }
  EXPECT_EQ(a.lost, -1);

  // Once they hang up nothing of them is left, only the two ends of the connection to c.
  strangers.clear();
  EXPECT_TRUE(comes_true([&] { return open_files() <= files_before + 2; }));
}

TEST(OfiPorts, AreTakenFromTheRangeOrElseTheErrorNamesIt) {
  using fabric::ofi::Listener;
  const auto port_of = [](const Listener& one) { return base::split_host_port(one.name()).port; };
  const Listener first("127.0.0.1", {});
  const int taken = port_of(first);
  EXPECT_GT(port_of(Listener("127.0.0.1", {taken, 65535})), taken);
  EXPECT_THAT(thrown<ResourceError>([&] {
                Listener("127.0.0.1", {taken, taken});
              }),
              HasSubstr("FI_TCP_PORT_HIGH_RANGE"));
}

/// A connection whose other end the test works by hand.
struct OfiConnection : ::testing::Test {
  OfiConnection() {
    std::array<int, 2> ends = {};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), 0);
    other = base::Descriptor(ends[1]);
    connection.accept(base::Socket([&] { return ends[0]; }));
  }
  void arrive(std::span<const std::byte> bytes) const {
    ASSERT_EQ(write(other.get(), bytes.data(), bytes.size()), std::ssize(bytes));
  }

  base::Poller poller;
  fabric::ofi::Connection connection{1, poller};
  base::Descriptor other;
};

TEST_F(OfiConnection, FindsEachMessageWhereverTheStreamIsCut) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable
  std::vector<std::byte> stream;
  std::deque<std::vector<std::byte>> due;
  for (int n = 0; n < 200; ++n) {
    const std::array<Word, 1> size = {fabric::ofi::kMessageBytes >> random() % 3 * 7};
    std::ranges::copy(std::as_bytes(std::span(size)), std::back_inserter(stream));
    const auto& message = due.emplace_back(size[0], static_cast<std::byte>(n));
    stream.insert(stream.end(), message.begin(), message.end());
  }
  for (std::span<const std::byte> rest = stream; !rest.empty();) {
    const std::size_t piece =
        std::min(rest.size(), 1 + random() % (random() % 2 != 0 ? 9 : 30'000));
    arrive(rest.first(piece));
    rest = rest.subspan(piece);
    while (connection.read()) {
      for (; const auto message = connection.next_message(); due.pop_front()) {
        ASSERT_EQ(message->size(), due.at(0).size());
        ASSERT_EQ(std::memcmp(message->data(), due[0].data(), due[0].size()), 0);
      }
    }
  }
  EXPECT_TRUE(due.empty());

  const std::array<Word, 1> too_long = {fabric::ofi::kMessageBytes + 1};
  arrive(std::as_bytes(std::span(too_long)));
  ASSERT_TRUE(connection.read());
  EXPECT_FALSE(connection.next_message());
  EXPECT_THAT(connection.cause(), HasSubstr("too long"));
}

TEST_F(OfiConnection, KeepsWhatArrivedBeforeASendFailed) {
  const std::array<Word, 2> last = {sizeof(Word), 7};
  arrive(std::as_bytes(std::span(last)));
  other = {};
  connection.send(connection.take_buffer());  // and raises no SIGPIPE
  ASSERT_TRUE(connection.read());
  EXPECT_TRUE(connection.next_message());
  EXPECT_FALSE(connection.read());
  EXPECT_THAT(connection.cause(), HasSubstr("closed by the other end"));
}

TEST(OfiMessages, ThatAreRandomTouchNoMemoryButWhatTheyMayReach) {
  using fabric::ofi::Header, fabric::ofi::Session, fabric::ofi::Operands, fabric::ofi::Record,
      fabric::ofi::SegmentTable;
  base::Poller poller;
  SegmentTable segments;
  segments.add(base::page_size());
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): repeatable
  const auto near = [&](std::uint64_t edge) { return edge + random() % 17 - 8; };
  int refused = 0;
  constexpr int kRounds = 5000;
  for (int round = 0; round < kRounds; ++round) {
    const Record record = {
        static_cast<Record::Kind>(random() % 6), static_cast<std::uint16_t>(random() % 2),
        static_cast<std::uint32_t>(near(random() % 2 * 8)), near(random() % 2 * base::page_size())};
    std::vector<std::byte> message(sizeof(Header) + sizeof record + sizeof(Operands));
    std::memcpy(&message[sizeof(Header)], &record, sizeof record);
    message.resize(message.size() - random() % 5 * 8);
    Session session(1, poller, segments);
    session.receive(message);
    const bool inside = record.segment == 0 && record.offset <= base::page_size() &&
                        record.offset + record.size <= base::page_size();
    ASSERT_TRUE(inside || session.requests_served() == 0);
    refused += session.broken() ? 1 : 0;
  }
  EXPECT_GT(refused, kRounds / 2);
  EXPECT_LT(refused, kRounds);
}

}  // namespace
}  // namespace farside::testing
