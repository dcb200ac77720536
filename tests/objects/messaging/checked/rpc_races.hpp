#pragma once

#include <farside/farside.hpp>

namespace farside::testing::rpc_races {

/// The server ends while its client makes a first call, which must fail rather than wait.
inline void call_races_close(Node& node) {
  const auto echo = [](Word value) { return value; };
  Rpc<Word(Word)> rpc(node, "rpc", echo, {.servers = {0}, .serving = Serving::kManual});
  if (node.rank() == 0) return;
  try {
    rpc.call(0, 1);
    expect(false, "nobody serves");
  } catch (const RpcError&) {
    return;
  }
}

inline void call_with_and_without_deadline(Node& node) {
  const auto echo = [](Word value) { return value; };
  Rpc<Word(Word)> rpc(node, "rpc", echo, {.servers = {0}});
  if (node.rank() == 0) return;
  expect(rpc.call_until(Deadline::min(), 0, 1).value_or(1) == 1);
  expect(rpc.call(0, 2) == 2);
}

inline void long_reply_outlasts_server(Node& node) {
  const auto fill = [](Word size) { return std::string(size, 'x'); };
  Rpc<std::string(Word)> rpc(node, "rpc", fill,
                             {.servers = {0}, .serving = Serving::kManual, .buffer_bytes = 512});
  if (node.rank() == 1) return expect(rpc.call(0, 400) == fill(400));
  do {
    node.await([&] { return rpc.has_calls(); });
  } while (rpc.serve() == 0);
}

}  // namespace farside::testing::rpc_races
