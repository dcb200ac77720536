// The same 8-byte puts through Node::put and straight through libibverbs, on the fake device.
// `measure` counts the instructions of the three loops, which it finds by their C names.

#include <fmt/core.h>

#include <array>
#include <farside/core.hpp>

#include "fabric/verbs/fake/fake.hpp"
#include "fabric/verbs/responder.hpp"

using namespace farside;                 // NOLINT(google-build-using-namespace)
using namespace farside::fabric::verbs;  // NOLINT(google-build-using-namespace)

constexpr Word kPuts = 32'000;

extern "C" [[gnu::noinline]] void library_puts(Node& node, Remote<Word> to) {
  for (Word value = 1; value <= kPuts; ++value) node.put(to, value);
}

/// Each put goes to another region than the last.
extern "C" [[gnu::noinline]] void alternating_puts(Node& node, std::array<Remote<Word>, 2> to) {
  for (Word value = 1; value <= kPuts; ++value) node.put(to[value % 2], value);
}

/// The least that a program can do: one request, built once, and a completion for each quarter of
/// the queue.
extern "C" [[gnu::noinline]] void direct_puts(ibv_qp* pair, fabric::Window to) {
  constexpr Word kDepth = 128;
  constexpr Word kInterval = kDepth / 4;
  Word value = 0;
  ibv_sge source = {reinterpret_cast<std::uintptr_t>(&value), sizeof value, 0};
  ibv_send_wr request = {.sg_list = &source, .num_sge = 1, .opcode = IBV_WR_RDMA_WRITE};
  request.wr.rdma = {to.base, static_cast<std::uint32_t>(to.key)};
  std::array<ibv_wc, kDepth / kInterval> completions = {};
  ibv_send_wr* refused = nullptr;
  for (Word sent = 0, done = 0; sent < kPuts;) {
    while (sent - done == kDepth) {
      done += kInterval * ibv_poll_cq(pair->send_cq, completions.size(), completions.data());
    }
    value = ++sent;
    request.send_flags = IBV_SEND_INLINE | (sent % kInterval == 0 ? IBV_SEND_SIGNALED : 0);
    if (ibv_post_send(pair, &request, &refused) != 0) throw Error("a request was refused");
  }
}

static void run_direct() {
  const Device device({});
  const RegisteredPages page(device, base::page_size(), Access::kRemote);
  Responder responder(device);
  const Handle<ibv_cq> completions = device.create_completion_queue(128, nullptr);
  QueuePair pair = QueuePair::requester(device, device.domain(), completions.get(), nullptr);
  pair.connect([&](std::string_view request) { return responder.answer(0, request); });
  direct_puts(pair.get(), page.window());
  fake::settle();
  expect(*reinterpret_cast<Word*>(page.place().address) == kPuts, "the direct puts arrive");
}

int main() {
  fake::set_pace(fake::Pace::kLazy);  // so that no poll is ever empty, on either side
  const auto both = [](Node& node) {
    const Region<Word> word(node, "word");
    node.read(word.on(0));  // connects
    library_puts(node, word.on(0));
    expect(node.read(word.on(0)) == kPuts, "the library's puts arrive");
    const Region<Word> other(node, "other");
    alternating_puts(node, {other.on(0), word.on(0)});
    expect(node.read(other.on(0)) == kPuts && node.read(word.on(0)) == kPuts - 1, "both arrive");
    run_direct();
    expect(fake::take_violations().empty(), "the device has no complaint");
    fmt::print("{}\n", kPuts);
  };
  return run(both, {.fabric = "verbs"});
}
