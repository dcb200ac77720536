#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <string_view>

#include "base/sleepers.hpp"
#include "core/live/addresses.hpp"
#include "core/live/thread_table.hpp"
#include "membership/mesh.hpp"

namespace farside::core {

/// Lets a node sleep on a fabric whose writes wake nobody. Thread-safe, and never waits for a peer.
///
/// A node whose threads have polled for a while asks each *writer*, which is a node that has
/// connected to it, or itself, to send a notice after its next write. If no notice comes, it asks
/// the writer to confirm that all its earlier writes have landed. Once every writer has confirmed,
/// the threads may sleep until a notice comes. That only makes them poll again, and they poll until
/// the next confirmation, so a notice may overtake its write by any length of time.
class WriteNotices {
 public:
  /// The first byte of its messages.
  static constexpr char kPrefix = 'w';

  /// Unless `are_needed`, every write wakes `own` by itself and this does nothing. It uses
  /// `threads` only once it is constructed.
  WriteNotices(bool are_needed, membership::Mesh& mesh, ThreadTable& threads, WindowTable& windows,
               base::NodeSleepers& own);

  /// True if each earlier write to this node's memory has landed, or will yet wake all its
  /// sleepers. So will each later one.
  [[nodiscard]] bool writes_wake() const { return unconfirmed_ == 0; }

  /// Works towards `writes_wake`. A thread calls it each time that it polls.
  void request();

  /// `rank` is connecting, and will be able to write once that is done.
  void add_writer(Rank rank);
  /// Nothing from `rank` lands any more.
  void remove_writer(Rank rank);

  void on_message(Rank from, std::string_view message);

 private:
  struct Message;

  struct Writer {
    enum class State : std::uint8_t { kWriting, kWatching, kAsked, kConfirmed };

    State state = State::kWriting;
    Word question = 0;  ///< The number of the last request to confirm.
  };

  void send(Rank to, const Message& message);
  void handle(Rank from, const Message& message);
  void set_state(Writer& writer, Writer::State state);
  base::NodeSleepers& sleepers_of(Rank rank);

  membership::Mesh& mesh_;
  ThreadTable& threads_;
  base::NodeSleepers& own_;
  std::function<void(Rank)> on_write_;
  /// By rank, they stand in for the other nodes' sleepers. Empty if notices are not needed.
  std::deque<base::NodeSleepers> proxies_;

  std::mutex requesting_;  ///< Keeps requests in order.
  Deadline next_request_ = Deadline::min();
  Word questions_ = 0;

  std::mutex mutex_;
  std::map<Rank, Writer> writers_;
  std::set<Rank> removed_;
  std::atomic<int> unconfirmed_ = 0;
};

}  // namespace farside::core
