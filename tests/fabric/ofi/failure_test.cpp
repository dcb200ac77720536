#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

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

sockaddr_in listener_of(const OfiNode& node) {
  sockaddr_in address = {};
  std::memcpy(&address,
              std::get<0>(base::decode<std::tuple<std::string>>(node.connect_request)).data(),
              sizeof address);
  return address;
}

base::Descriptor connect_and_send(const sockaddr_in& address, std::string_view words) {
  base::Descriptor line(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  EXPECT_EQ(connect(line.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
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
  { const OfiNetwork loads_libfabric_outside; }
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
  const sockaddr_in address = listener_of(a);
  ASSERT_EQ(ntohl(address.sin_addr.s_addr), INADDR_LOOPBACK);
  const std::ptrdiff_t files_before = open_files();

  // The header of the provider's own connection request, which promises 32 bytes more.
  std::string header(32, '\0');
  header[0] = 3;
  header[3] = 32;
  std::vector<base::Descriptor> strangers;
  for (const std::string& words :
       {std::string(), std::string("GET / HTTP/1.1\r\n\r\n"), std::string(100'000, '\xff'), header,
        header + "x", header + std::string(32, '\0')}) {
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

  // Once they hang up nothing of them is left, only the two ends of the connection to c. Newer
  // providers leak the one whose request stopped after its header.
  const int forgotten = fabric::ofi::library().version() >= FI_VERSION(1, 18) ? 1 : 0;
  strangers.clear();
  EXPECT_TRUE(comes_true([&] { return open_files() <= files_before + 2 + forgotten; }));
}

TEST(OfiMessages, ThatAreRandomTouchNoMemoryButWhatTheyMayReach) {
  using fabric::ofi::Header, fabric::ofi::Session, fabric::ofi::Operands, fabric::ofi::Provider,
      fabric::ofi::Record, fabric::ofi::SegmentTable;
  const Provider provider("127.0.0.1", true);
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
    Session session(1, provider, segments);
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
