#include "spec/agreement/mixed_client.hpp"

#include <array>
#include <random>

#include "farside/expect.hpp"
#include "farside/region.hpp"
#include "spec/agreement/libraries.hpp"

namespace farside::testing {
namespace {

enum Raw : std::uint8_t {
  kPut,
  kGet,
  kRead,
  kLoad,
  kStore,
  kPutOwnWord,
  kFetchAdd,
  kWait,
  kMemoryFence,
  kRemoteFence,
  kGlobalFence,
};
constexpr std::array kRawNames = {"put",          "get",          "read",        "load",
                                  "store",        "put own word", "fetch_add",   "wait",
                                  "memory_fence", "remote_fence", "global_fence"};

/// Accesses come up more often than fences, which hide what an object fails to order.
constexpr std::array kRawMenu = {kPut,      kPut,  kPut,         kPut,         kGet,
                                 kGet,      kGet,  kRead,        kRead,        kLoad,
                                 kLoad,     kLoad, kStore,       kStore,       kPutOwnWord,
                                 kFetchAdd, kWait, kMemoryFence, kRemoteFence, kGlobalFence};

/// One thread's raw operations.
struct RawThread {
  Node& node;
  Region<Word> words{node, "words"};
  Work posted = {};

  /// `result` is where a get or an atomic leaves what it reads.
  std::optional<Word> make(Raw raw, Rank peer, Word value, Local<Word> result) {
    const Remote<Word> there = words.on(peer);
    if (raw == kRead) return node.read(there);
    if (raw == kLoad) return words.local().load();
    if (raw == kStore) words.local().store(value);
    if (raw == kPut) posted |= node.put(there, value);
    if (raw == kPutOwnWord) posted |= node.put(there, words.local());
    if (raw == kGet) posted |= node.get(result, there);
    if (raw == kFetchAdd) posted |= node.fetch_add(result, there, value);
    if (raw == kWait) node.wait(posted);
    if (raw == kMemoryFence) node.memory_fence();
    if (raw == kRemoteFence) node.remote_fence(peer);
    if (raw == kGlobalFence) node.global_fence(peer);
    return std::nullopt;
  }
};

}  // namespace

MixedClient::MixedClient(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto below = [&](std::size_t count) -> std::size_t { return random() % count; };
  const std::size_t nodes = 2 + below(2);
  threads_.resize(nodes);

  const std::size_t contended = below(nodes);
  for (std::vector<Step>& steps : threads_) {
    for (std::size_t left = (nodes == 2 ? 2 : 1) + below(2); left > 0; --left) {
      const std::size_t peer = below(3) == 0 ? below(nodes) : contended;
      steps.push_back({kRaw, kRawMenu[below(kRawMenu.size())], static_cast<Rank>(peer)});
    }
  }

  const std::size_t count = libraries().size();
  libraries_.push_back(below(count));
  libraries_.push_back((libraries_[0] + 1 + below(count - 1)) % count);
  for (std::size_t object = 0; object < kRaw; ++object) {
    const Library& library = libraries()[libraries_[object]];
    const std::size_t idle = nodes == 3 && library.use != Use::kTogether ? below(nodes) : nodes;
    for (std::size_t rank = 0; rank < nodes; ++rank) {
      if (rank == idle) continue;
      std::vector<Step>& steps = threads_[rank];
      std::size_t next = 0;
      const auto insert = [&](std::size_t move) {
        next += below(steps.size() - next + 1);
        steps.insert(steps.begin() + static_cast<std::ptrdiff_t>(next++), {object, move});
      };
      const std::vector<std::size_t> moves = library.moves_of(static_cast<Rank>(rank));
      if (library.use == Use::kFreely) {
        for (std::size_t left = 1 + below(2); left > 0; --left) insert(moves[below(moves.size())]);
      } else {
        for (const std::size_t move : moves) insert(move);
      }
    }
  }
}

void MixedClient::run(Node& node) const {
  const std::vector<Step>& steps = threads_[static_cast<std::size_t>(node.rank())];
  const std::array objects = {libraries()[libraries_[0]].subject.build(node, "first"),
                              libraries()[libraries_[1]].subject.build(node, "second")};
  RawThread raw{node};
  const Buffer<Word> results(node, steps.size());
  const auto number = [&](std::size_t at) { return 10 * static_cast<Word>(node.rank()) + at + 1; };

  for (std::size_t at = 0; at < steps.size(); ++at) {
    const auto [object, move, peer] = steps[at];
    const std::optional<Word> seen =
        object == kRaw ? raw.make(static_cast<Raw>(move), peer, number(at), results.local(at))
                       : libraries()[libraries_[object]].subject.moves[move].call(
                             objects[object].get(), number(at));
    if (seen) observe(std::to_string(number(at)), *seen);
  }
  node.wait(raw.posted);
  for (std::size_t at = 0; at < steps.size(); ++at) {
    if (steps[at].object != kRaw || (steps[at].move != kGet && steps[at].move != kFetchAdd))
      continue;
    observe(std::to_string(number(at)), results.local(at).load());
  }
}

CheckReport MixedClient::check(bool abstract) const {
  return farside::check({.nodes = static_cast<Rank>(threads_.size()), .abstract = abstract},
                        [this](Node& node) { run(node); });
}

std::string MixedClient::text() const {
  std::string text;
  for (Word rank = 0; const std::vector<Step>& steps : threads_) {
    text += "node " + std::to_string(rank) + ":";
    for (Word number = 10 * rank++; const auto [object, move, peer] : steps) {
      text += " [" + std::to_string(++number) + "] ";
      if (object == kRaw) {
        text += std::string(kRawNames[move]) + " @" + std::to_string(peer);
      } else {
        const Library& library = libraries()[libraries_[object]];
        text += library.name + "." + library.subject.moves[move].name;
      }
    }
    text += '\n';
  }
  return text;
}

}  // namespace farside::testing
