// What each request does, and how it is laid out.

#include <atomic>
#include <thread>

#include "chain/nic/assembly.hpp"
#include "farside/error.hpp"

#ifdef FARSIDE_HAVE_VERBS
#include <infiniband/mlx5dv.h>
#endif

namespace farside::chain::assembly {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

TEST(NicRequests, WriteGathersPlacesAndInlineBytes) {
  for (const Seed seed : schedules()) {
    Assembly chain;
    chain.set(kA, 77);
    Request request = write({kTable, 8}, {{kConstants, 16, 16}, {999, 999, 0}, own(kA)});
    request.inline_bytes = bytes_of({10, 11});
    chain.queue({request});
    Nic nic = chain.load(seed);
    finish(nic);
    EXPECT_THAT(chain.table, ElementsAre(0, 3, 4, 77, 10, 11, 0, 0));
  }
}

TEST(NicRequests, ReadScattersAndCanReverseAWordInPlace) {
  for (const Seed seed : schedules()) {
    Assembly chain;
    chain.set(kA, 0x0102'0304'0506'0708);
    chain.queue({read({kOwn, kA}, backwards(kA, 8)),
                 read({kConstants, 8}, {own(kC), {kTable, 0, 16}, own(kB)})});
    Nic nic = chain.load(seed);
    finish(nic);
    EXPECT_EQ(word(nic, kA), 0x0807'0605'0403'0201);
    EXPECT_EQ(word(nic, kC), 2);
    EXPECT_EQ(word(nic, kB), 5);
    EXPECT_THAT(chain.table, ElementsAre(3, 4, 0, 0, 0, 0, 0, 0));
  }
}

TEST(NicRequests, CopiesGrantedBytesAtEveryAlignment) {
  for (std::uint32_t shape = 0; shape < 8 * 8 * 24; ++shape) {
    const std::uint32_t from = shape % 8;
    const std::uint32_t to = shape / 8 % 8;
    const std::uint32_t length = shape / 64;
    Assembly chain;
    const auto [table, constants] = chain.grants();
    for (std::size_t i = 0; i < constants.size(); ++i) constants[i] = static_cast<std::byte>(i + 1);
    chain.queue({write({kTable, to}, {{kConstants, from, length}})});
    Nic nic = chain.load(shape % 3 == 0 ? Seed(shape) : Seed());
    finish(nic);
    Bytes expected(table.size());
    std::ranges::copy(constants.subspan(from, length), &expected[to]);
    ASSERT_TRUE(std::ranges::equal(table, expected)) << from << ' ' << to << ' ' << length;
  }
}

TEST(NicRequests, AtomicsWorkOnLittleEndianWordsAndReturnTheOldOne) {
  for (const std::uint32_t key : {kOwn, kTable}) {
    for (const Seed seed : schedules()) {
      Assembly chain;
      chain.queue({signalled(add({key, 0}, 255)), wait(0, 1), signalled(add({key, 0}, 1, own(64))),
                   wait(0, 2), signalled(compare_swap({key, 0}, 1, 8, own(72))), wait(0, 3),
                   signalled(compare_swap({key, 0}, 256, 9, own(80))), wait(0, 4),
                   send({own(64, 24), {key, 0, 8}})});
      Nic nic = chain.load(seed);
      EXPECT_THAT(finish(nic), ElementsAre(bytes_of({255, 256, 256, 9})));
    }
  }
}

TEST(NicRequests, ReceiveScattersToSixteenPlacesAndSendsLeaveInOrder) {
  for (const Seed seed : schedules()) {
    Assembly chain;
    chain.receive_queue(backwards(kA, 16));
    chain.queue({wait(0, 1), send({own(kA, 16)}), send({}), send({own(kB)})});
    Nic nic = chain.load(seed);
    EXPECT_THAT(finish(nic), ElementsAre());
    nic.deliver(bytes_of({1, 2}));
    EXPECT_THAT(finish(nic),
                ElementsAre(bytes_of({2ULL << 56, 1ULL << 56}), Bytes(), bytes_of({1ULL << 56})));
    EXPECT_EQ(nic.counters().receives, 1);
    EXPECT_EQ(nic.counters()[Opcode::kSend], 3);
    EXPECT_EQ(nic.counters().total(), 5);
  }
}

TEST(NicRequests, AMessageWaitsForTheReceiveQueueToBeEnabled) {
  for (const Seed seed : schedules()) {
    Assembly chain;
    chain.receive_queue({own(kA)});
    chain.queue({wait(0, 1), signalled(send({own(kA)})), wait(1, 1),
                 enable(0, 2, Opcode::kEnableReceive), wait(0, 2), send({own(kA)})});
    Nic nic = chain.load(seed);
    nic.deliver(bytes_of({5}));
    ASSERT_EQ(nic.run(), Status::kSent);
    nic.deliver(bytes_of({6}));
    EXPECT_THROW(nic.deliver(bytes_of({7})), UsageError);
    EXPECT_THAT(finish(nic), ElementsAre(bytes_of({6})));
  }
}

TEST(NicRequests, OnlySignalledRequestsAreCounted) {
  for (const Seed seed : schedules()) {
    Assembly chain;
    chain.queue({wait(1, 2), put({kOwn, kA}, 1), wait(1, 3), put({kOwn, kB}, 1)});
    chain.queue({Request(), signalled(Request()), put({kOwn, kC}, 1)});
    chain.queue({signalled(wait(1, 1))});
    chain.image.queues[2].completion_queue = 1;
    Nic nic = chain.load(seed);
    finish(nic);
    EXPECT_EQ(word(nic, kA), 1);
    EXPECT_EQ(word(nic, kB), 0);
  }
}

TEST(NicRequests, EnableGoesAsFarAsItSaysAndNeverBack) {
  for (const Seed seed : schedules()) {
    Assembly chain;
    chain.queue({enable(1, 2), enable(1, 1)});
    chain.queue({add({kOwn, kA}, 1), add({kOwn, kA}, 10), add({kOwn, kA}, 100)}, 0);
    Nic nic = chain.load(seed);
    finish(nic);
    EXPECT_EQ(word(nic, kA), 11);
  }
}

TEST(NicRequests, ALongRequestWrapsRoundTheRingAndTheIndex) {
  for (const Seed seed : schedules()) {
    Assembly chain;
    chain.set(kA, 0x0102);
    chain.queue({read({kOwn, kA}, backwards(kB, 8)), add({kOwn, kC}, 1)}, 12, 4, UINT32_MAX);
    Nic nic = chain.load(seed);
    finish(nic);
    EXPECT_EQ(word(nic, kB), 0x0201ULL << 48);
    EXPECT_EQ(word(nic, kC), 3);
  }
}

TEST(NicRequests, RunsInSlicesAndTracesEachStart) {
  for (const Seed seed : schedules()) {
    Assembly chain;
    chain.queue({read({kOwn, kA}, backwards(kB, 8)), Request(), add({kOwn, kC}, 1)});
    std::vector<std::pair<std::uint32_t, Opcode>> seen;
    const auto trace = [&](std::uint32_t, std::uint32_t index, std::span<const std::byte> bytes) {
      seen.emplace_back(index, wqe::decode(bytes).opcode);
    };
    Nic nic(chain.image, chain.grants(), {.seed = seed, .trace = trace});
    EXPECT_EQ(nic.run(2), Status::kBusy);
    EXPECT_THAT(seen, ElementsAre(Pair(0, Opcode::kRead), Pair(3, Opcode::kNop)));
    finish(nic);
    EXPECT_EQ(seen.size(), 3);
  }
}

TEST(NicRequests, GrantedWordsAreAtomicAgainstAThread) {
  constexpr std::uint32_t kLaps = 500'000;
  constexpr std::uint64_t kEveryByte = 0x0101'0101'0101'0101;
  Assembly chain;
  chain.queue({add({kTable, 0}, 1), read({kTable, 8}, backwards(kA, 8))}, 4 * kLaps, 4);
  std::uint64_t adds = 0;
  std::atomic<bool> has_begun = false;
  std::jthread writer([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++adds, has_begun = true) {
      std::atomic_ref(chain.table[0]).fetch_add(1);
      std::atomic_ref(chain.table[1]).store(adds % 256 * kEveryByte);
    }
  });
  while (!has_begun) std::this_thread::yield();
  Nic nic = chain.load();
  while (nic.run(2) == Status::kBusy) ASSERT_EQ(word(nic, kA) % kEveryByte, 0);
  writer.request_stop();
  writer.join();
  EXPECT_EQ(chain.table[0], adds + kLaps);
}

TEST(NicLayout, DecodingUndoesEncoding) {
  Request mixed = signalled(write({3, 1ULL << 40}, backwards(7, 20)));
  mixed.inline_bytes = bytes_of({1, 2, 3});
  mixed.spare = 0xabcd'ef12'3456;
  for (const Request& request :
       {mixed, Request(), read({1, 2}, {own(3)}), send({own(4)}), add({5, 6}, 7),
        compare_swap({1, 2}, 3, 4), wait(1, 2), enable(3, 4, Opcode::kEnableReceive)}) {
    EXPECT_EQ(wqe::decode(wqe::encode(request)), request);
  }
  for (const std::uint32_t places : {0, 3, 16}) {
    EXPECT_EQ(wqe::decode_receive(wqe::encode_receive(backwards(0, places))), backwards(0, places));
  }
  EXPECT_THROW((void)wqe::encode(read({}, backwards(0, 62))), UsageError);
  EXPECT_THROW((void)wqe::encode_receive(backwards(0, 17)), UsageError);
  EXPECT_THROW((void)wqe::decode(Bytes(64)), UsageError);
  EXPECT_THROW((void)wqe::decode(std::span<const std::byte>(wqe::encode(mixed)).first(64)),
               UsageError);
}

// mlx5dv.h has no structure for these, so the bytes are spelled out.
TEST(NicLayout, WaitAndEnableHaveTheIndexAt24AndTheNumberAt28) {
  const std::uint64_t target = 0x0807'0605'0403'0201;
  const auto expected = [&](std::uint64_t opcode) {
    return bytes_of({(2ULL << 56) | (opcode << 24), 0, 0, target, 0, 0, 0, 0});
  };
  EXPECT_EQ(wqe::encode(wait(0x0506'0708, 0x0102'0304)), expected(0x0f));
  EXPECT_EQ(wqe::encode(enable(0x0506'0708, 0x0102'0304)), expected(0x17));
  EXPECT_EQ(wqe::encode(enable(0x0506'0708, 0x0102'0304, Opcode::kEnableReceive)), expected(0x16));
}

#ifdef FARSIDE_HAVE_VERBS

static_assert(wqe::kBlockSize == MLX5_SEND_WQE_BB);

/// The segments one after another, in whole blocks.
template <class... Segments>
Bytes in_blocks(const Segments&... segments) {
  Bytes bytes((((sizeof segments) + ...) + 63) / 64 * 64);
  std::size_t at = 0;
  ((std::memcpy(&bytes[at], &segments, sizeof segments), at += sizeof segments), ...);
  return bytes;
}

mlx5_wqe_ctrl_seg mlx5_control(std::uint8_t opcode, std::uint8_t segments) {
  mlx5_wqe_ctrl_seg segment{};
  mlx5dv_set_ctrl_seg(&segment, 0xb2c3, opcode, 0xa1, 0xd4'e5f6, MLX5_WQE_CTRL_CQ_UPDATE, segments,
                      0, 0);
  return segment;
}

mlx5_wqe_data_seg mlx5_data(wqe::Data data) {
  mlx5_wqe_data_seg segment{};
  mlx5dv_set_data_seg(&segment, data.length, data.key, data.address);
  return segment;
}

TEST(NicLayout, AgreesWithMlx5dv) {
  const auto ours = [](Request request) {
    request.spare = 0xa1b2'c3d4'e5f6;
    return wqe::encode(signalled(std::move(request)));
  };
  const wqe::Remote far{0x1112'1314, 0x2122'2324'2526'2728};
  const wqe::Data near{0x3132'3334, 0x4142'4344'4546'4748, 0x5152'5354};
  const mlx5_wqe_raddr_seg remote{htobe64(far.address), htobe32(far.key), 0};
  const mlx5_wqe_data_seg data = mlx5_data(near);
  const mlx5_wqe_inl_data_seg header{htobe32(MLX5_INLINE_SEG | 8)};
  const auto operands = [](std::uint64_t swap_add, std::uint64_t compare) {
    return mlx5_wqe_atomic_seg{.swap_add = htobe64(swap_add), .compare = htobe64(compare)};
  };

  EXPECT_EQ(ours({}), in_blocks(mlx5_control(MLX5_OPCODE_NOP, 1)));
  EXPECT_EQ(ours(send({near})), in_blocks(mlx5_control(MLX5_OPCODE_SEND, 2), data));
  EXPECT_EQ(ours(write(far, {near})),
            in_blocks(mlx5_control(MLX5_OPCODE_RDMA_WRITE, 3), remote, data));
  EXPECT_EQ(ours(put(far, 0x6162)), in_blocks(mlx5_control(MLX5_OPCODE_RDMA_WRITE, 3), remote,
                                              header, std::uint64_t{0x6162}));
  EXPECT_EQ(ours(read(far, {near, near, near})),
            in_blocks(mlx5_control(MLX5_OPCODE_RDMA_READ, 5), remote, data, data, data));
  EXPECT_EQ(ours(add(far, 0x7172, near)),
            in_blocks(mlx5_control(MLX5_OPCODE_ATOMIC_FA, 4), remote, operands(0x7172, 0), data));
  EXPECT_EQ(ours(compare_swap(far, 3, 4, near)),
            in_blocks(mlx5_control(MLX5_OPCODE_ATOMIC_CS, 4), remote, operands(4, 3), data));
  EXPECT_EQ(
      wqe::encode_receive(std::vector{near}),
      in_blocks(data, mlx5_data({MLX5_INVALID_LKEY, 0, 0}), std::array<mlx5_wqe_data_seg, 14>{}));
}

#endif

}  // namespace
}  // namespace farside::chain::assembly
