// The rows on a word, from a program that is built as users build theirs. Run it with
// `farside run -n 2`.

#include <farside/core.hpp>
#include <farside/objects/barrier.hpp>

#include "../peers/peer.hpp"

namespace farside::cli::bench {
namespace {

class UserSide {
 public:
  explicit UserSide(Node& node)
      : node_(node), slots_(node, "slots", kSlotWords), barrier_(node, "barrier") {}

  [[nodiscard]] Rank rank() const { return node_.rank(); }
  [[nodiscard]] Rank size() const { return node_.size(); }
  [[nodiscard]] Remote<Word> at(Rank rank, Slot slot) const { return slots_.on(rank, slot); }
  [[nodiscard]] Word load(Slot slot) const { return slots_.local(slot).load(); }

  void put(Remote<Word> to, Word value) { node_.put(to, value); }
  Word get(Remote<Word> from) { return node_.read(from); }
  Word fetch_add(Remote<Word> at, Word n) { return node_.fetch_add(at, n); }
  void fence(Rank rank) { node_.global_fence(rank); }
  void barrier() { barrier_.arrive_and_wait(); }

 private:
  Node& node_;
  Region<Word> slots_;
  Barrier barrier_;
};

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  using namespace farside::cli::bench;  // NOLINT(google-build-using-namespace)
  return farside::run([&](farside::Node& node) {
    UserSide side(node);
    run_row(side, {{"put", time_put}, {"get", time_get}, {"fetch-add", time_fetch_add}},
            {argv, argv + argc});
  });
}
