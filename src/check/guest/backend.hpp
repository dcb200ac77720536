#pragma once

#include <atomic>
#include <mutex>

#include "check/guest/lane.hpp"
#include "check/instrumentation.hpp"

namespace farside::checker::guest {

/// The violation that an exception is if nothing catches it.
Violation::Kind kind_of(const std::exception_ptr& error);

/// A node's reference to an object whose daemons serve until every participant has released it.
class DaemonReference {
 public:
  explicit DaemonReference(const BuildRequest& build) : build_(build) {}

  /// Does nothing the second time.
  void release();

 private:
  BuildRequest build_;
  std::atomic<Word> is_held_ = 1;
};

/// The guest's implementation of `core::Backend`, for one job. The thread that makes it is
/// attached.
class Backend final : public core::Backend {
 public:
  Backend(int max_threads, const Abstraction& abstraction);
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  ~Backend() override;

  static Backend& of(const Node& node) { return static_cast<Backend&>(node.backend()); }
  /// The abstraction that the check's options ask for.
  static Abstraction requested_abstraction();
  /// True between the making of a Backend and its `finish`.
  static bool has_open_job();
  /// True once a peer's failure has ended this process's job, which then has no status to judge.
  static bool has_lost_job();
  /// Call it for an exception that ends the process. If a peer's failure caused it, this does not
  /// return.
  static void on_terminate(const std::exception_ptr& error);

  [[nodiscard]] Node& node() { return node_; }
  [[nodiscard]] const Abstraction& abstraction() const { return abstraction_; }

  /// As `farside::run`.
  int run(const std::function<void(Node&)>& body);
  /// As `Job::finish` and `Job::fail`.
  void finish();
  void fail_job(const std::exception_ptr& error) noexcept;
  [[nodiscard]] bool has_finished() const { return !main_attachment_; }

  [[nodiscard]] const Identity& identity() const override { return identity_; }
  [[nodiscard]] std::string describe_waits() const override { cannot_model("describe_waits"); }
  core::Allocation enrol(core::Lane& caller, const core::Declaration& declaration) override;
  core::Allocation allocate(std::size_t bytes, std::size_t element_size,
                            std::size_t alignment) override;
  core::Allocation pin(std::span<std::byte> memory) override;

  std::unique_ptr<core::Attached> attach() override;
  std::unique_ptr<core::Running> spawn(std::function<void()> body) override;
  void spawn_detached(std::function<void()> body) override;
  std::function<void()> as_daemon(const core::Ownership& object,
                                  std::function<void(Daemon&)> body) override;
  void require_devices() const override {
    cannot_model(
        "a device, such as a Service's NIC; test the chain in a Runner with adversarial seeds");
  }

  std::unique_ptr<core::Notifying> make_notifier() override {
    cannot_model("a Notifier; check a version that calls await_write with the predicate of arm");
  }

  bool await(core::Lane& lane, const core::Await& await) override {
    return static_cast<Lane&>(lane).await(await);
  }
  void catch_up(core::Lane& lane) override;
  /// Ends the execution with a violation, unless a peer's failure caused the error.
  void fail(const std::exception_ptr& error) noexcept override;
  void check_health(Peers ranks) override {
    if (failures_.faulty() != 0) failures_.check(failures_.depended_on(ranks));
  }
  Ranks failed_ranks() override;
  Ranks shut_out_ranks(Rank host) override { return ranks_of(failures_.shut_out(host)); }
  void acknowledge(Rank rank) override { failures_.acknowledge(rank); }
  void evict(Rank rank, Where where) override;
  bool observe(std::string_view name, Word value) override;
  [[nodiscard]] Counters counters(Rank peer) const override;

 private:
  class Attachment;
  class Thread;

  /// The state of one thread index.
  struct Slot {
    std::atomic<Word> is_taken;
    Word is_used;  ///< It has been taken at least once.
    Lane* lane;    ///< The lane of the latest thread with this index.
  };

  void leave();
  int take_index();
  void free_index(int index);

  Identity identity_;
  Node node_;
  Abstraction abstraction_;
  Word job_;
  Failures failures_;
  Slot* slots_;
  std::unique_ptr<core::Attached> main_attachment_;
  std::vector<std::unique_ptr<core::Running>> daemons_;
  /// One for each object that has a daemon on any node. `finish` releases them all.
  std::vector<std::shared_ptr<DaemonReference>> references_;
  std::mutex mutex_;  ///< Guards `daemons_` and `references_`.
};

/// Sends a request to build, and throws UsageError if the checker refuses it.
void build(Lane& lane, BuildRequest& request);

}  // namespace farside::checker::guest
