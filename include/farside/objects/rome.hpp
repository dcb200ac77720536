#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "farside/error.hpp"
#include "farside/object.hpp"
#include "farside/region.hpp"

namespace farside {

namespace rome {
class Versions;

/// For the library: the contents of a RomeSnapshot.
struct Copy {
  std::vector<std::byte> bytes;
  Word version = 0;
  std::size_t base_size = 0;
  std::size_t log_offset = 0;
  std::size_t log_size = 0;
};
}  // namespace rome

/// The size of a Rome, and where it lies.
struct RomeOptions {
  /// The node that holds the object and writes it.
  Rank host = 0;
  /// The most elements in a base, and in a log. A RawRome's elements are bytes.
  std::size_t base_capacity = std::size_t{1} << 16;
  std::size_t log_capacity = std::size_t{1} << 12;
  /// The versions that the host has room for, from 2 to 256: the current one, the next, and one for
  /// each pin or read that may last at once. Each adds 24 bytes to a reader's first get.
  std::size_t versions = 8;
  /// The nodes that build the object. None means every node.
  Ranks participants = {};
  /// As `RegionOptions::on_demand`: a version takes memory only once it has been needed.
  bool on_demand = false;
};

/// The log has no room, or readers pin every spare version. The object is unchanged.
class RomeFullError : public ResourceError {
 public:
  using ResourceError::ResourceError;
};

/// Keeps one state of a RawRome in place on its host: a base, and as much of its log as was there.
/// Those bytes do not change until the pin is released. Using them throws UsageError after the
/// release, or once this node has destroyed the object; the pin then releases nothing.
class RomePin {
 public:
  RomePin(RomePin&& other) noexcept
      : versions_(std::exchange(other.versions_, nullptr)),
        owner_(std::move(other.owner_)),
        state_(other.state_) {}
  RomePin& operator=(RomePin&& other) noexcept;
  ~RomePin() { release(); }

  /// How many compactions came before. Equal versions have the same base, and one's log starts
  /// with the other's.
  [[nodiscard]] Word version() const { return state_.version; }
  [[nodiscard]] std::size_t base_size() const { return state_.base_size; }
  [[nodiscard]] std::size_t log_size() const { return state_.log_size; }
  /// How many of the appends in this log were marked.
  [[nodiscard]] std::size_t marks() const { return state_.marks; }

  /// These fill `to` from `offset` on: by one remote read or, on the host, by loads.
  void read_base(std::size_t offset, std::span<std::byte> to, Where where = Where::current()) const;
  void read_log(std::size_t offset, std::span<std::byte> to, Where where = Where::current()) const;

  /// For gets of your own, which you must wait for before the release. Both are aligned to a word.
  [[nodiscard]] RemoteSpan<std::byte> remote_base() const;
  [[nodiscard]] RemoteSpan<std::byte> remote_log() const;

  /// The same for loads and views, on the host only.
  [[nodiscard]] LocalSpan<std::byte> local_base() const;
  [[nodiscard]] LocalSpan<std::byte> local_log() const;

  /// Does not wait, unless this thread has never read the object. Does nothing the second time.
  void release() noexcept;

 private:
  friend class RawRome;
  friend class rome::Versions;

  struct State {
    std::size_t slot;
    Word version;
    std::size_t base_size;
    std::size_t log_size;
    std::size_t marks;
    bool is_held = false;  ///< The user has the pin, and any thread may release it.
  };

  RomePin(rome::Versions& versions, const State& state) : versions_(&versions), state_(state) {}
  [[nodiscard]] rome::Versions& versions() const;

  rome::Versions* versions_;
  std::weak_ptr<void> owner_;  ///< Set in a held pin. It expires with the object.
  State state_;
};

/// A private copy of one state of a Rome. It pins nothing.
template <Plain Record, Plain Change = Record>
class RomeSnapshot {
  static_assert(alignof(Record) <= alignof(Word) && alignof(Change) <= alignof(Word),
                "a Rome aligns its elements to a word at most");

 public:
  /// How many compactions came before, as for a RomePin.
  [[nodiscard]] Word version() const { return copy_.version; }
  [[nodiscard]] std::span<const Record> base() const { return part<Record>(0, copy_.base_size); }
  /// The changes since the base, oldest first.
  [[nodiscard]] std::span<const Change> log() const {
    return part<Change>(copy_.log_offset, copy_.log_size);
  }

 private:
  friend class RawRome;

  template <class T>
  [[nodiscard]] std::span<const T> part(std::size_t offset, std::size_t size) const {
    if (copy_.bytes.empty()) return {};  // as after a move
    return {reinterpret_cast<const T*>(copy_.bytes.data() + offset), size / sizeof(T)};
  }

  rome::Copy copy_;
};

/// An immutable base and an append-only log of bytes on one host, both empty at first. Any thread
/// of any participant may read it, and any thread of the host may write it. A write that overlaps
/// another throws UsageError and changes nothing. Every call is linearizable, and none waits for
/// another thread. A failed node pins nothing once it is shut out. See docs/remote-memory.md.
class RawRome {
 public:
  /// The limit on a base and a log together.
  static constexpr std::size_t kMaxBytes = std::size_t{1} << 30;
  static constexpr std::size_t kMaxVersions = 256;

  RawRome(Node& node, std::string_view name, const RomeOptions& options = {},
          Where where = Where::current());
  RawRome(const RawRome&) = delete;
  RawRome& operator=(const RawRome&) = delete;
  ~RawRome();

  [[nodiscard]] Rank host() const;

  // Reading. On the host it posts nothing. Elsewhere it throws PeerError if the host has failed. A
  // pin writes to network memory, so neither call may be part of an `await` attempt.

  /// Pins the current state, with one wait for an atomic and a get. The release posts a put. Fewer
  /// than 2^24 remote pins may exist at once.
  [[nodiscard]] RomePin pin(Where where = Where::current());

  /// Pins the current state, copies all of it with one more get, and releases it. Reuses the
  /// capacity of `into`, which is left empty if the call throws. A remote read of over 4 KiB goes
  /// through a buffer, rounded up to a power of two, that the thread keeps as long as the object.
  template <class Record, class Change>
  void read(RomeSnapshot<Record, Change>& into, Where where = Where::current()) {
    copy_current(into.copy_, where);
  }

  // Writing. Where a `try_` form returns false, the other throws RomeFullError.

  /// Readers see all of `bytes` or none. False if the log has no room for them.
  [[nodiscard]] bool try_append(std::span<const std::byte> bytes, Where where = Where::current());
  void append(std::span<const std::byte> bytes, Where where = Where::current());

  /// The same, but a non-empty append that `is_marked` counts in `RomePin::marks`. So a reader can
  /// tell how many deletions, say, a log holds before it has read any of it.
  [[nodiscard]] bool try_append(std::span<const std::byte> bytes, bool is_marked,
                                Where where = Where::current());

  /// Starts the next version, with `base` and an empty log. False if readers pin every spare one.
  [[nodiscard]] bool try_compact(std::span<const std::byte> base, Where where = Where::current());
  void compact(std::span<const std::byte> base, Where where = Where::current());

  // Queries for the thread that writes. `can_compact` and `is_in_use` count as writes.

  [[nodiscard]] Word version(Where where = Where::current()) const;

  /// The bytes that the log still has room for.
  [[nodiscard]] std::size_t log_room(Where where = Where::current()) const;

  /// If true, the next compaction finds a spare version.
  [[nodiscard]] bool can_compact(Where where = Where::current());

  /// True if `version` is current or may be pinned. Once an old version is out of use it stays so,
  /// and memory that only its bytes refer to may be reused.
  [[nodiscard]] bool is_in_use(Word version, Where where = Where::current());

 private:
  template <Plain Record, Plain Change>
  friend class Rome;
  friend class rome::Versions;

  /// The types of the elements that the capacities count.
  struct Elements {
    std::string kind;
    std::size_t record_size;
    std::size_t change_size;
  };

  RawRome(Node& node, std::string_view name, const RomeOptions& options, const Elements& elements,
          Where where);
  void copy_current(rome::Copy& into, Where where);

  Object object_;
  std::shared_ptr<rome::Versions> versions_;
};

/// A RawRome whose base holds Records and whose log holds Changes. What a change means, and how a
/// log is folded into the next base, is up to you.
template <Plain Record, Plain Change = Record>
class Rome {
 public:
  using Snapshot = RomeSnapshot<Record, Change>;

  Rome(Node& node, std::string_view name, const RomeOptions& options = {},
       Where where = Where::current())
      : raw_(node, name, options,
             {"Rome<" + type_name<Record>() + ", " + type_name<Change>() + ">", sizeof(Record),
              sizeof(Change)},
             where) {}

  [[nodiscard]] Rank host() const { return raw_.host(); }

  void read(Snapshot& into, Where where = Where::current()) { raw_.read(into, where); }
  [[nodiscard]] Snapshot read(Where where = Where::current()) {
    Snapshot snapshot;
    read(snapshot, where);
    return snapshot;
  }

  [[nodiscard]] bool try_append(std::span<const Change> changes, Where where = Where::current()) {
    return raw_.try_append(std::as_bytes(changes), where);
  }
  [[nodiscard]] bool try_append(const Change& change, Where where = Where::current()) {
    return try_append(std::span(&change, 1), where);
  }
  void append(std::span<const Change> changes, Where where = Where::current()) {
    raw_.append(std::as_bytes(changes), where);
  }
  void append(const Change& change, Where where = Where::current()) {
    append(std::span(&change, 1), where);
  }

  [[nodiscard]] bool try_compact(std::span<const Record> base, Where where = Where::current()) {
    return raw_.try_compact(std::as_bytes(base), where);
  }
  void compact(std::span<const Record> base, Where where = Where::current()) {
    raw_.compact(std::as_bytes(base), where);
  }

  /// The same object as bytes, for pins and the writer's queries.
  [[nodiscard]] RawRome& raw() { return raw_; }

 private:
  RawRome raw_;
};

}  // namespace farside
