#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "core/backend.hpp"
#include "core/live/addresses.hpp"
#include "membership/mesh.hpp"

namespace farside::core {

/// A claim is one node's record of one object or region. Each node numbers its own.
using ClaimId = std::uint64_t;

/// What a participant tells the others when it builds an object.
struct Announcement {
  Rank rank = 0;
  ClaimId claim = 0;
  std::string signature = {};
  std::string participants = {};
  std::string refusal = {};             ///< Why it could not do its part, if it could not.
  WindowTable::Location location = {};  ///< Its start is 0 if the sender hosts nothing.
  std::uint64_t attempt = 0;            ///< How many earlier attempts it has given up.
};

/// Matches each node's objects with their counterparts by name, and keeps memory until every
/// participant has let go of it. A node's k-th use of a name matches each peer's k-th. Thread-safe.
class Directory {
 public:
  struct Enrolled {
    ClaimId claim;
    detail::Place local;  ///< With the fabric's key.
    std::vector<detail::Address> starts;
  };

  /// Called repeatedly during a wait, with the ranks that are awaited. It returns how soon to call
  /// it again, or throws to end the wait.
  using Poll = std::function<Deadline::duration(const Ranks& awaited)>;

  /// The first byte of its messages.
  static constexpr char kPrefix = 'd';

  /// `sleepers` are woken when a daemon or a poisoned call may have to stop. Peers that are to
  /// wake them get `sleepers_locator`.
  Directory(membership::Mesh& mesh, Arena& arena, WindowTable& windows, detail::Sleepers& sleepers,
            BlockLocator sleepers_locator)
      : mesh_(mesh),
        arena_(arena),
        windows_(windows),
        sleepers_(sleepers),
        sleepers_locator_(std::move(sleepers_locator)) {}

  Enrolled enrol(const Declaration& declaration, const Poll& poll);

  /// Frees `name` for reuse, if `claim` still has it. For an object it also frees the names of the
  /// parts, although a daemon may hold those for longer.
  void free_name(const std::string& name, ClaimId claim, bool is_object);

  /// This node is done with the object, and has nothing in flight to it.
  void let_go(ClaimId claim);

  /// `rank` has failed and is shut out, so it counts as having let go of everything.
  void on_shut_out(Rank rank);

  /// As `Node::shut_out_ranks`.
  [[nodiscard]] Ranks shut_out_ranks(Rank host) const;

  /// The ranks that were shut out while they held some of this node's memory.
  [[nodiscard]] Ranks lost_users() const;

  /// True once every participant has let go.
  [[nodiscard]] bool is_abandoned(ClaimId claim) const;

  /// Grows whenever `is_abandoned` may have changed. It takes no lock.
  [[nodiscard]] std::uint64_t closed_claims() const { return closed_claims_; }

  /// As `Object::poison`.
  void poison(ClaimId claim, std::string_view cause, std::optional<Word> argument);

  /// Why a call on that object with these arguments may not wait; empty if it may.
  [[nodiscard]] std::string poison_of(ClaimId claim, std::span<const Word> arguments) const;

  /// This node will build nothing more, and lets go of the objects that it still holds. Their
  /// regions stay, for daemons.
  void stop_building();

  /// Those of `ranks` that have stopped building, which means that their bodies have ended.
  [[nodiscard]] Ranks finished_among(Peers ranks) const;

  /// Lets go of everything, and waits until the others have let go of this node's memory.
  void close(const Poll& poll);

  /// The objects that this node is waiting to build, in words; empty if none.
  [[nodiscard]] std::string in_progress() const;

  void on_message(Rank from, std::string_view message);

  /// `rank` has left in good order, so it has let go of everything, even if that message was lost.
  void on_left(Rank rank);

  /// Makes every wait call its `Poll` now.
  void wake();

 private:
  struct Message;

  struct Claim {
    bool is_region = false;
    std::optional<Block> block = {};
    detail::Address start = 0;  ///< Of the block.
    std::set<Rank> holders;
    std::uint64_t attempt = 0;
    std::set<Rank> declined = {};  ///< They become holders again if the attempt is resumed.
    std::vector<std::pair<Rank, ClaimId>> counterparts;       ///< The matching claim of each peer.
    std::map<std::optional<Word>, std::string> poisons = {};  ///< Argument to cause.
  };

  /// Announcements that no declaration here has matched yet: for each sender, the oldest first.
  using Inbox = std::map<Rank, std::list<Announcement>>;

  std::optional<Announcement> resume(const Declaration& declaration);
  ClaimId open_claim(const Declaration& declaration);
  void on_declined(ClaimId claim, Rank holder);
  Announcement prepare(const Declaration& declaration, ClaimId claim);
  std::vector<Announcement> gather(const Declaration& declaration, const Announcement& mine,
                                   const Poll& poll);
  Ranks still_missing(const Declaration& declaration, const Announcement& mine);
  /// Each participant's oldest announcement, unless its signature is `except`.
  std::vector<Announcement> take_arrived(const Declaration& declaration, std::string_view except);
  void on_withdrawal(Rank from, const Message& message);
  void drop_holder(ClaimId claim, Rank holder);
  void close_claim(ClaimId claim);
  /// The other nodes that hold some of this node's memory.
  [[nodiscard]] Ranks users() const;
  void note_changes(std::uint64_t count);
  void wait_for_change(std::unique_lock<std::mutex>& lock, const Poll& poll, const Ranks& awaited);

  membership::Mesh& mesh_;
  Arena& arena_;
  WindowTable& windows_;
  detail::Sleepers& sleepers_;
  BlockLocator sleepers_locator_;
  std::atomic<std::uint64_t> closed_claims_ = 0;
  std::atomic<bool> any_poison_ = false;  ///< Until it is set, `poison_of` takes no lock.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::uint64_t changes_ = 0;
  std::uint64_t wake_at_ = 0;  ///< The lowest value of `changes_` that any thread waits for.
  ClaimId last_claim_ = 0;
  AddressSpace addresses_{mesh_.rank()};
  std::map<std::string, ClaimId> names_;         ///< The names in use, and their claims.
  std::map<std::string, std::string> building_;  ///< Name to signature.
  std::map<std::string, Inbox> inboxes_;
  std::map<ClaimId, Claim> claims_;
  std::map<std::string, Announcement> given_up_;  ///< By name, while a peer may hold its claim.
  std::set<std::pair<Rank, ClaimId>> matched_already_;  ///< Withdrawn after they were matched.
  std::set<Rank> finished_;
  std::set<Rank> shut_out_;
  std::map<Rank, std::set<Rank>> shut_out_by_;  ///< For each other host, whom it has shut out.
  std::set<Rank> lost_users_;
};

}  // namespace farside::core
