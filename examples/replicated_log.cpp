// A replicated log. The primary puts entries into a ring on every backup, and the backups
// acknowledge through a state table. An entry commits once a majority has it, and then every node
// applies it. There is no election: if a node fails, so does the job.
//
//   farside run -n 3 replicated_log
//   farside check -n 2 replicated_log small

#include <algorithm>
#include <farside/farside.hpp>
#include <functional>
#include <iostream>
#include <string_view>
#include <vector>

namespace {

using farside::Rank;
using farside::Word;

constexpr Rank kPrimary = 0;

struct Sizes {
  Word entries;
  Word slots;
};

constexpr Sizes kFull = {.entries = 1000, .slots = 64};
constexpr Sizes kSmall = {.entries = 3, .slots = 2};  // the ring still wraps

struct Entry {
  Word index;
  Word command;
};

/// How far a node has come. The primary applies at once what commits, so its `applied` is the
/// commit point.
struct Progress {
  Word stored;
  Word applied;
  Word state;  ///< A hash of the commands applied, which stands in for a state machine.
};

Word command_for(Word index) { return index * index + 1; }
Word apply(Word state, Word command) { return (state ^ command) * 0x100000001b3; }

class Replica {
 public:
  Replica(farside::Node& node, Sizes sizes)
      : node_(node), sizes_(sizes), ring_(node, "ring", sizes_.slots), table_(node, "progress") {}

  void lead() {
    while (mine_.applied < sizes_.entries) {
      table_.await([&] { return room_until() > mine_.stored || committed() > mine_.applied; });
      apply_until(committed());
      for (const Word end = room_until(); mine_.stored < end; ++mine_.stored) {
        append({mine_.stored, command_for(mine_.stored)});
      }
      // The row follows the entries on the same queue pairs, so it cannot land before them.
      table_.store(mine_);
      table_.broadcast();
    }
  }

  void follow() {
    while (mine_.applied < sizes_.entries) {
      const Progress primary = table_.await(kPrimary, [&](const Progress& row) {
        return row.stored > mine_.stored || row.applied > mine_.applied;
      });
      mine_.stored = primary.stored;
      apply_until(primary.applied);
      table_.store(mine_);
      table_.broadcast({kPrimary});
    }
  }

  /// Expects every node to end in the state that the commands give when applied in order.
  void verify() {
    Word expected = 0;
    for (Word index = 0; index < sizes_.entries; ++index)
      expected = apply(expected, command_for(index));

    table_.broadcast();
    for (const Rank rank : table_.participants()) {
      const Progress last =
          table_.await(rank, [&](const Progress& row) { return row.applied == sizes_.entries; });
      farside::expect(last.state == expected, "every node applied the same log");
    }
  }

 private:
  void append(const Entry& entry) {
    const std::size_t slot = entry.index % sizes_.slots;
    ring_.local(slot).store(entry);
    for (const Rank rank : table_.participants()) {
      if (rank != kPrimary) node_.put(ring_.on(rank, slot), entry);
    }
  }

  void apply_until(Word end) {
    for (; mine_.applied < end; ++mine_.applied) {
      const Entry entry = ring_.local(mine_.applied % sizes_.slots).load();
      farside::expect(entry.index == mine_.applied, "the slot holds the entry that is due");
      mine_.state = apply(mine_.state, entry.command);
    }
  }

  /// How many entries a majority has stored.
  [[nodiscard]] Word committed() const {
    std::vector<Word> stored;
    for (const Rank rank : table_.participants()) stored.push_back(table_.load(rank).stored);
    std::ranges::sort(stored, std::greater());
    return stored[stored.size() / 2];
  }

  /// How far the log may grow. A slot is free once every node has applied its entry.
  [[nodiscard]] Word room_until() const {
    Word end = sizes_.entries;
    for (const Rank rank : table_.participants()) {
      end = std::min(end, table_.load(rank).applied + sizes_.slots);
    }
    return end;
  }

  farside::Node& node_;
  Sizes sizes_;
  farside::Region<Entry> ring_;
  farside::StateTable<Progress> table_;
  Progress mine_ = {};
};

}  // namespace

int main(int argc, char** argv) {
  const bool small = argc == 2 && std::string_view(argv[1]) == "small";
  if (argc > 1 && !small) {
    std::cerr << "usage: replicated_log [small]\n";
    return 2;
  }
  const Sizes sizes = small ? kSmall : kFull;
  return farside::run([sizes](farside::Node& node) {
    Replica replica(node, sizes);
    if (node.rank() == kPrimary) {
      replica.lead();
    } else {
      replica.follow();
    }
    replica.verify();
    if (node.rank() == kPrimary) {
      std::cout << sizes.entries << " entries went through " << sizes.slots << " slots; "
                << node.size() << " node(s) applied the same log\n";
    }
  });
}
