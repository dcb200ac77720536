#pragma once

#include <memory>
#include <mutex>
#include <set>

#include "base/fork.hpp"
#include "base/threads.hpp"
#include "core/backend.hpp"
#include "core/live/arena.hpp"
#include "core/live/directory.hpp"
#include "core/live/fabric_choice.hpp"
#include "core/live/revoker.hpp"
#include "core/live/thread_table.hpp"
#include "core/live/waiting/deadlock.hpp"
#include "core/live/waiting/wait_reporter.hpp"
#include "core/live/waiting/write_notices.hpp"
#include "farside/job.hpp"
#include "membership/mesh.hpp"

namespace farside::core {

/// What `finish` does about a user of this node's memory that fails while it is finishing.
enum class LateFailures { kThrow, kPassOver };

/// The `Backend` of a node in a real job, as opposed to a checked one. Its `Ownership`s and threads
/// share ownership of it, so none of them can dangle.
class LiveBackend final : public Backend,
                          public std::enable_shared_from_this<LiveBackend>,
                          private fabric::Control,
                          private membership::Mesh::Listener {
 public:
  /// Is told of the node's failure before any peer is.
  using OnFailure = std::function<void(const std::exception_ptr&)>;
  /// Is told why this node is about to kill that rank's process.
  using OnKill = std::function<void(Rank, const std::string& cause)>;

  LiveBackend(membership::JoinResult joined, const JobOptions& options, const FabricChoice& choice,
              OnFailure on_failure, OnKill on_kill);
  LiveBackend(const LiveBackend&) = delete;
  LiveBackend& operator=(const LiveBackend&) = delete;
  ~LiveBackend() override;

  [[nodiscard]] Node& node() { return node_; }

  /// Serves until the others have let go, and leaves. Throws the node's failure, if any.
  void finish(LateFailures late_failures);

  /// After `fail`: waits for the daemons to notice, and leaves.
  void abandon() noexcept;

  /// True in a child that `fork` made. The node is the parent's, so the child must leave it alone,
  /// and never destroy it.
  [[nodiscard]] bool is_inherited() const { return fork_.is_inherited(); }

  /// Null unless the node has failed.
  [[nodiscard]] std::exception_ptr failure() const;

  [[nodiscard]] const Identity& identity() const override { return identity_; }
  Allocation enrol(Lane& lane, const Declaration& declaration) override;
  Allocation allocate(std::size_t bytes, std::size_t element_size, std::size_t alignment) override;
  Allocation pin(std::span<std::byte> memory) override;
  std::optional<Window> find_window(Lane& lane, detail::Address address,
                                    std::size_t size) override {
    const std::optional<Window> window = windows_.find(address, size);
    lane.use_windows(windows_.windows());
    return window;
  }
  std::unique_ptr<Attached> attach() override;
  std::unique_ptr<Running> spawn(std::function<void()> body) override;
  void spawn_detached(std::function<void()> body) override;
  std::function<void()> as_daemon(const Ownership& object,
                                  std::function<void(Daemon&)> body) override;
  bool await(Lane& lane, const Await& await) override;
  std::unique_ptr<Notifying> make_notifier() override;
  void on_batch() override { threads_.watch_batches(); }
  void catch_up(Lane& lane) override;
  void fail(const std::exception_ptr& error) noexcept override;
  void check_health(Peers ranks) override;
  Ranks failed_ranks() override { return note_failures(); }
  Ranks shut_out_ranks(Rank host) override { return directory_.shut_out_ranks(host); }
  void acknowledge(Rank rank) override;
  void evict(Rank peer, Where where) override;
  void poison(const Ownership& object, std::string_view cause,
              std::optional<Word> argument) noexcept override;
  void check_not_poisoned() override;
  void note_failed_try() override;
  void add(const detail::LockHolders& holders) override { deadlocks_.add(holders); }
  void remove(const detail::LockHolders& holders) noexcept override;
  bool fence_all_threads() override { return base::fence_all_threads(); }
  bool can_fence_all_threads() override { return base::can_fence_all_threads(); }
  void check_not_forked() const override { fork_.check(); }
  bool observe(std::string_view name, Word value) override;
  [[nodiscard]] std::string describe_waits() const override { return reporter_.describe(); }
  [[nodiscard]] Counters counters(Rank peer) const override { return threads_.counters(peer); }

 private:
  class LiveOwnership;
  class LiveAttachment;
  class LiveThread;
  class LiveDaemon;
  class LiveNotifier;

  using Blocked = DeadlockDetector::Blocked;

  enum class PeerState : std::uint8_t { kAlive, kFailed, kAcknowledged };

  [[nodiscard]] Rank rank() const override { return mesh_.rank(); }
  [[nodiscard]] Rank size() const override { return mesh_.size(); }
  std::string ask(Rank peer, std::string_view request) override;
  void check(Rank peer) const override;
  [[nodiscard]] std::string address() const override { return mesh_.address(); }
  [[nodiscard]] bool is_running(Rank peer) const override { return mesh_.is_running(peer); }
  void lose(Rank peer, std::string_view cause) override;
  void before_killing(Rank peer, std::string_view reason) override;

  void on_message(Rank from, std::string_view message) override;
  std::string on_question(Rank from, std::string_view question) override;
  void on_departure(Rank peer) override;
  void on_expelled(std::string_view cause) override;

  std::atomic<PeerState>& state_of(Rank rank) {
    return peer_states_[static_cast<std::size_t>(rank)];
  }
  void fail(const std::exception_ptr& error, std::string_view cause) noexcept;
  Ranks note_failures();
  void close_access_to(Rank peer);
  void shut_out(Rank peer);
  void revoke_access(Rank peer) noexcept;
  void leave() noexcept;

  /// For the constructor: returns `make()`, and tells the peers if that throws.
  template <class Make>
  auto announce_if_throws(Make make);
  static ClaimId claim_of(const Ownership& ownership);
  static std::string name_of(const Ownership& ownership);
  bool keep_awaiting(ThreadSlot& slot, const Await& await);
  static void check_not_cancelled(const ThreadSlot& slot);
  void check_can_end(ThreadSlot& slot, const Await& await, bool reads_memory,
                     std::optional<Blocked>& blocked);
  [[nodiscard]] std::optional<std::string> find_poison() const;
  void join_daemons() noexcept;

  base::ForkDetector fork_;
  JobOptions options_;
  Identity identity_;
  OnFailure on_failure_;
  OnKill on_kill_;

  mutable std::mutex mutex_;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  bool left_ = false;

  Node node_;
  membership::Mesh mesh_;
  base::NodeSleepers private_sleepers_;
  std::unique_ptr<fabric::Fabric> fabric_;
  Arena arena_;
  std::optional<Block> shared_sleepers_;  ///< Replaces `private_sleepers_` on a direct fabric.
  base::NodeSleepers& sleepers_;
  WindowTable windows_;
  WriteNotices notices_;  ///< Outlives `threads_`, which runs its actions.
  Directory directory_;
  ThreadTable threads_;
  WaitReporter reporter_;
  DeadlockDetector deadlocks_;

  std::vector<std::unique_ptr<Running>> daemons_;
  std::set<std::string, std::less<>> observed_;

  std::mutex noting_failures_;
  std::vector<std::atomic<PeerState>> peer_states_{static_cast<std::size_t>(identity_.size)};
  Revoker revoker_{[this](Rank peer) { revoke_access(peer); }};
};

}  // namespace farside::core
