// Whole values, and a key that nobody erases is never absent, wherever a writer dies.

#include "membership/faults/programs/fault_node/workload.hpp"

namespace farside::faults {
namespace {

class SharedKeys : public Workload {
 public:
  explicit SharedKeys(const Team& team)
      : node_(team.node),
        members_(team.members),
        store_(node_, team.name + "store", {16, 1 << 16, {}, team.members}) {}

  void step(Word number) override {
    node_.check_alive(members_);
    const std::string key = std::to_string(number % kKeys);
    store_.put(key, value_of(number));
    expect(is_whole(store_.get(key).value_or("")), "a value is whole and present");
    store_.insert("brief" + key, value_of(number));
    store_.erase("brief" + key);
  }

  void examine(Rank lost) override {
    for (Word number = 0; number < kKeys; ++number) {
      const std::string key = std::to_string(number);
      if (store_.host_of(key) == lost) continue;
      try {
        expect(is_whole(store_.get(key).value_or(value_of(0))), "the dead leave nothing torn");
        store_.put(key, value_of(number));
      } catch (const PeerError& error) {
        expect(error.rank() != lost, "the dead hold up no key of another host");
      }
    }
  }

 private:
  static constexpr Word kKeys = 8;

  /// One letter, as often as that letter says.
  static std::string value_of(Word number) {
    std::string value(1 + number % 26 * 20, static_cast<char>('a' + number % 26));
    return value;
  }
  static bool is_whole(const std::string& value) {
    return !value.empty() && value == value_of(static_cast<Word>(value[0] - 'a'));
  }

  Node& node_;
  Ranks members_;
  KvStore store_;
};

const bool kKvStore = register_workload<SharedKeys>("kv_store");

}  // namespace
}  // namespace farside::faults
