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

}  // namespace farside::testing::rpc_races
