// A replicated log that outlives any minority of its nodes.
//
// The primary puts entries into a ring on every backup, and the backups answer through a state
// table. An entry commits once a majority has it; then the primary acknowledges it, and every node
// applies it. The lowest rank that has not failed is the primary, so there is no election. That
// rests on failure being fail-stop: it is for good, and the survivors all come to know of it.
//
//   farside run -n 3 replicated_log
//   farside check -n 2 replicated_log small
//   farside run -n 3 --keep-going replicated_log watch 1000000     (now kill any node)

#include <algorithm>
#include <charconv>
#include <farside/farside.hpp>
#include <functional>
#include <iostream>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

namespace {

using farside::Rank;
using farside::Word;

struct Settings {
  Word entries = 1000;
  Word slots = 64;
  bool watched = false;  ///< Go slowly, and print every entry.
};

struct Entry {
  Word index;
  Word command;
};

/// How far a node has come. The primary applies at once what commits, so its `applied` is the
/// commit point.
struct Progress {
  Word primary;  ///< The only rank that this node takes entries from.
  Word stored;
  Word applied;
  Word state;  ///< A hash of the commands applied, which stands in for a state machine.
};

/// The commands depend on the primary, so a new one cannot recreate a lost entry by chance.
Word command_for(Word index, Word primary) { return (index * index + 1) * (2 * primary + 1); }
Word apply(Word state, Word command) { return (state ^ command) * 0x100000001b3; }

class Replica {
 public:
  Replica(farside::Node& node, Settings settings)
      : node_(node),
        settings_(settings),
        ring_(node, "ring", settings.slots),
        table_(node, "progress"),
        members_(table_.participants()) {}

  /// Returns when every member has applied the whole log. Until then, any may be needed to lead.
  void run() {
    for (bool lost_a_member = false;; lost_a_member = true) {
      try {
        if (lost_a_member) regroup();
        return is_primary() ? lead() : follow();
      } catch (const farside::PeerError& error) {
        const bool can_commit = node_.size() - std::ssize(node_.failed_ranks()) >= majority();
        if (error.rank() == node_.rank() || !can_commit) throw;
        std::cerr << "rank " + std::to_string(node_.rank()) + " goes on: " + error.what() + "\n";
      }
    }
  }

  void verify() const {
    for (const Rank rank : members_) {
      farside::expect(table_.load(rank).state == mine_.state, "every node applied the same log");
    }
    if (!is_primary()) return;
    std::cout << settings_.entries << " entries went through " << settings_.slots << " slots; "
              << members_.size() << " node(s) applied the same log\n";
  }

 private:
  void regroup() {
    for (const Rank rank : node_.failed_ranks()) {
      node_.evict(rank);  // or a late put of the old primary overwrites an entry of the new one
      std::erase(members_, rank);
    }
    farside::expect(std::ssize(members_) >= majority(), "a majority is left");
    mine_.primary = static_cast<Word>(members_.front());
    if (is_primary()) take_over();
    publish();
  }

  /// A committed entry is on a majority, so on some member, and all logs are prefixes of the
  /// longest. That one therefore holds every entry that was ever acknowledged.
  void take_over() {
    const auto follows_me = [&](const Progress& row) {
      return row.primary == mine_.primary || is_complete(row);
    };
    table_.store(mine_);
    for (const Rank rank : members_) {
      for (const Word end = table_.await(rank, follows_me).stored; mine_.stored < end;) {
        ring_.local(slot(mine_.stored)).store(node_.read(ring_.on(rank, slot(mine_.stored))));
        ++mine_.stored;
      }
    }
    table_.store(mine_);
    for (const Rank rank : members_) {
      for (Word index = table_.load(rank).stored; index < mine_.stored; ++index) {
        node_.put(ring_.on(rank, slot(index)), ring_.local(slot(index)).load());
      }
    }
  }

  void lead() {
    while (!is_complete(mine_)) {
      node_.await([&] { return room_until() > mine_.stored || committed() > mine_.applied; },
                  members_);
      apply_until(committed());
      for (const Word end = room_until(); mine_.stored < end; ++mine_.stored) {
        append({mine_.stored, command_for(mine_.stored, mine_.primary)});
      }
      publish();  // on the same queue pairs as the entries, so it cannot land before them
    }
    await_the_others();
  }

  void follow() {
    while (!is_complete(mine_)) {
      const Progress primary = table_.await(members_.front(), [&](const Progress& row) {
        return row.primary == mine_.primary &&
               (row.stored > mine_.stored || row.applied > mine_.applied);
      });
      mine_.stored = primary.stored;
      apply_until(primary.applied);
      publish();
    }
    await_the_others();
  }

  void await_the_others() const {
    const auto has_all = [&](Rank rank) { return is_complete(table_.load(rank)); };
    node_.await([&] { return std::ranges::all_of(members_, has_all); }, members_);
  }

  /// A backup tells only the primary, until it has news that everybody waits for.
  void publish() {
    table_.store(mine_);
    const bool to_all = is_primary() || is_complete(mine_);
    table_.broadcast(std::span<const Rank>(members_).first(to_all ? members_.size() : 1));
  }

  void append(const Entry& entry) {
    if (settings_.watched) std::this_thread::sleep_for(std::chrono::microseconds(100));
    ring_.local(slot(entry.index)).store(entry);
    for (const Rank rank : members_) {
      if (rank != node_.rank()) node_.put(ring_.on(rank, slot(entry.index)), entry);
    }
  }

  void apply_until(Word end) {
    for (; mine_.applied < end; ++mine_.applied) {
      const Entry entry = ring_.local(slot(mine_.applied)).load();
      farside::expect(entry.index == mine_.applied, "the slot holds the entry that is due");
      mine_.state = apply(mine_.state, entry.command);
      if (!settings_.watched) continue;
      std::cout << "rank " << node_.rank() << (is_primary() ? " acknowledges " : " applies ")
                << entry.index << ": " << entry.command << std::endl;
    }
  }

  /// How many entries a majority has stored.
  [[nodiscard]] Word committed() const {
    std::vector<Word> stored;
    for (const Rank rank : members_) stored.push_back(table_.load(rank).stored);
    std::ranges::sort(stored, std::greater());
    return stored[static_cast<std::size_t>(majority() - 1)];
  }

  /// How far the log may grow. A slot is free once every member has applied its entry.
  [[nodiscard]] Word room_until() const {
    Word end = settings_.entries;
    for (const Rank rank : members_) {
      end = std::min(end, table_.load(rank).applied + settings_.slots);
    }
    return end;
  }

  [[nodiscard]] bool is_primary() const { return node_.rank() == members_.front(); }
  [[nodiscard]] bool is_complete(Progress row) const { return row.applied == settings_.entries; }
  [[nodiscard]] Rank majority() const { return node_.size() / 2 + 1; }
  [[nodiscard]] std::size_t slot(Word index) const { return index % settings_.slots; }

  farside::Node& node_;
  Settings settings_;
  farside::Region<Entry> ring_;
  farside::StateTable<Progress> table_;
  farside::Ranks members_;  ///< The primary, then the backups.
  Progress mine_ = {};
};

std::optional<Settings> settings_from(const std::vector<std::string_view>& words) {
  if (words.empty()) return Settings{};
  if (words.size() == 1 && words[0] == "small") {
    return Settings{.entries = 3, .slots = 2};  // the ring still wraps
  }
  if (words.size() != 2 || words[0] != "watch") return std::nullopt;
  Settings settings = {.watched = true};
  const auto [end, error] = std::from_chars(words[1].begin(), words[1].end(), settings.entries);
  if (error != std::errc() || end != words[1].end()) return std::nullopt;
  return settings;
}

}  // namespace

int main(int argc, char** argv) {
  const std::optional<Settings> settings = settings_from({argv + 1, argv + argc});
  if (!settings) {
    std::cerr << "usage: replicated_log [small | watch ENTRIES]\n";
    return 2;
  }
  return farside::run([settings = *settings](farside::Node& node) {
    Replica replica(node, settings);
    replica.run();
    replica.verify();
  });
}
