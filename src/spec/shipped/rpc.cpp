#include "farside/objects/rpc.hpp"

#include <string>
#include <utility>
#include <vector>

#include "spec/shipped/catalogue.hpp"

namespace farside::spec {
namespace {

/// Rank 0 numbers the words that it is sent, so that results show the order of its handlers. It
/// echoes strings.
class NumberingServer {
 public:
  NumberingServer(Node& node, std::string_view name, const RpcOptions& options)
      : rpc(
            node, name,
            [handled = Word{0}](Word value) mutable { return 1000 * ++handled + value; },
            [](std::string_view text) { return text; }, options),
        posted_(node) {}

  void keep(Future<Word> future) {
    if (future) posted_.mine().push_back(std::move(future));
  }

  /// Takes the reply to this thread's latest call. 0 if there is none, or `waits` is false and it
  /// has not come.
  Word take(bool waits) {
    std::vector<Future<Word>>& posted = posted_.mine();
    if (posted.empty() || (!waits && !posted.back().test())) return 0;
    const Word reply = posted.back().get();
    posted.pop_back();
    return reply;
  }

  Rpc<Word(Word), std::string(std::string)> rpc;

 private:
  PerThread<std::vector<Future<Word>>> posted_;
};

using RpcMove = Move<NumberingServer>;

const Ranks kRpcCallers = {1, 2};

RpcMove echoing(std::size_t size) {
  return {"call with " + std::to_string(size) + " bytes",
          [size](NumberingServer& it, Word value) -> Word {
            const std::string text(size, static_cast<char>(value));
            return it.rpc.call(0, text) == text ? 1 : 0;
          },
          kRpcCallers};
}

/// The deadline comes in the middle of the request, or else the server has kept up.
Word echo_after_deadline(NumberingServer& it, Word value) {
  const std::string text(400, static_cast<char>(value));
  Future<std::string> reply = it.rpc.post_until(Deadline::min(), 0, text);
  return reply && reply.get() == text ? 1 : 0;
}

Subject rpc_of(const std::vector<RpcMove>& moves, RpcOptions options = {}) {
  options.servers = {0};
  options.buffer_bytes = 512;
  return subject<NumberingServer>(moves, options);
}

}  // namespace

Cases rpc_cases() {
  using It = NumberingServer;
  const RpcMove call = {"call", [](It& it, Word value) { return it.rpc.call(0, value); },
                        kRpcCallers};
  const RpcMove post = {"post", [](It& it, Word value) { it.keep(it.rpc.post(0, value)); },
                        kRpcCallers};
  const RpcMove try_post = {
      "post_until",
      [](It& it, Word value) { it.keep(it.rpc.post_until(Deadline::min(), 0, value)); },
      kRpcCallers};
  const RpcMove get = {"get", [](It& it) { return it.take(true); }, kRpcCallers};
  const RpcMove test = {"test", [](It& it) { return it.take(false); }, kRpcCallers};

  const char* name = "Rpc";
  const auto two_nodes = [](int calls) { return VerifyOptions{.nodes = 2, .calls = calls}; };
  const Subject calls = rpc_of({call});
  const Subject futures = rpc_of({post, get, test});
  const Subject limited = rpc_of({post, try_post, get}, {.max_calls = 1});
  return {
      {name, "", calls, two_nodes(1)},
      {name, "futures", futures, two_nodes(2)},
      {name, "pieces", rpc_of({echoing(130)}), two_nodes(1)},
      {name, "", calls, {.calls = 1, .alike = kRpcCallers}, false},
      {name, "futures", futures, two_nodes(4), false},
      {name, "one call at a time", limited, two_nodes(3), false},
      {name, "a deadline", rpc_of({{"post_until", echo_after_deadline, kRpcCallers}}), two_nodes(1),
       false},
      {name, "pieces", rpc_of({echoing(0), echoing(130)}), two_nodes(3), false},
  };
}

}  // namespace farside::spec
