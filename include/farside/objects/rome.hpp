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
}

struct RomeOptions {
  /// The node that holds the object and writes it.
  Rank host = 0;
  /// The most elements in a base, and in a log. A RawRome's elements are bytes.
  std::size_t base_capacity = std::size_t{1} << 16;
  std::size_t log_capacity = std::size_t{1} << 12;
  /// The versions that the host has room for: the current one, the next, and one for each reader
  /// that may be stalled at once. Each adds 24 bytes to a reader's first read.
  std::size_t versions = 8;
  /// The nodes that build the object. None means every node.
  Ranks participants = {};
};

/// The log has no room, or readers pin every spare version. The object is unchanged.
class RomeFullError : public ResourceError {
 public:
  using ResourceError::ResourceError;
};

/// One state of a RawRome, left where it is: a base, and as much of its log as was there. These
/// bytes do not change until the pin is released. It must not outlive its object. Movable.
class RomePin {
 public:
  RomePin(RomePin&& other) noexcept
      : versions_(std::exchange(other.versions_, nullptr)), state_(other.state_) {}
  RomePin& operator=(RomePin&& other) noexcept;
  ~RomePin() { release(); }

  /// How many compactions came before. Equal versions have the same base, and one's log starts
  /// with the other's.
  [[nodiscard]] Word version() const { return state_.version; }
  [[nodiscard]] std::size_t base_size() const { return state_.base_size; }
  [[nodiscard]] std::size_t log_size() const { return state_.log_size; }
  /// How many of the appends in this log were marked.
  [[nodiscard]] std::size_t marks() const { return state_.marks; }

  /// Fill `to` from `offset` on: by one remote read or, on the host, by loads.
  void read_base(std::size_t offset, std::span<std::byte> to, Where where = Where::current()) const;
  void read_log(std::size_t offset, std::span<std::byte> to, Where where = Where::current()) const;

  /// For gets of your own; wait for them before the release. Both start at a word.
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
    bool is_held = false;  ///< Any thread may release it.
  };

  RomePin(rome::Versions& versions, const State& state) : versions_(&versions), state_(state) {}
  [[nodiscard]] rome::Versions& versions() const;

  rome::Versions* versions_;
  State state_;
};

/// A private copy of one state of a Rome. It pins nothing.
template <Plain Record, Plain Change = Record>
class RomeSnapshot {
  static_assert(alignof(Record) <= alignof(Word) && alignof(Change) <= alignof(Word),
                "a Rome aligns its elements to a word at most");

 public:
  /// As `RomePin::version`.
  [[nodiscard]] Word version() const { return version_; }
  [[nodiscard]] std::span<const Record> base() const { return part<Record>(0, base_size_); }
  /// Oldest first.
  [[nodiscard]] std::span<const Change> log() const {
    return part<Change>((base_size_ + sizeof(Word) - 1) / sizeof(Word) * sizeof(Word), log_size_);
  }

 private:
  friend class RawRome;

  template <class T>
  [[nodiscard]] std::span<const T> part(std::size_t offset, std::size_t size) const {
    return {reinterpret_cast<const T*>(bytes_.data() + offset), size / sizeof(T)};
  }

  std::vector<std::byte> bytes_;
  Word version_ = 0;
  std::size_t base_size_ = 0;
  std::size_t log_size_ = 0;
};

/// An immutable base and an append-only log of bytes on one host, both empty at first. Any thread
/// of any participant may read it, and any thread of the host may write it. A write that overlaps
/// another throws UsageError and changes nothing. Every call is linearizable, and none waits for
/// another thread. A failed node pins nothing once it is shut out. See docs/rome.md.
class RawRome {
 public:
  /// Of a base and a log together.
  static constexpr std::size_t kMaxBytes = std::size_t{1} << 30;
  static constexpr std::size_t kMaxVersions = 256;

  RawRome(Node& node, std::string_view name, const RomeOptions& options = {},
          Where where = Where::current());
  RawRome(const RawRome&) = delete;
  RawRome& operator=(const RawRome&) = delete;
  ~RawRome();

  [[nodiscard]] Rank host() const;

  // Reading. On the host it posts nothing. Elsewhere it throws PeerError if the host has failed.

  /// The current state, after one wait: for an atomic and a get. Its release posts a put.
  [[nodiscard]] RomePin pin(Where where = Where::current());

  /// Pins the current state, copies all of it with one more get, and releases it. Reuses the
  /// capacity of `into`, which is left empty if the call throws.
  template <class Record, class Change>
  void read(RomeSnapshot<Record, Change>& into, Where where = Where::current()) {
    const Call call(object_, "read", where);
    into.version_ = into.base_size_ = into.log_size_ = 0;
    const RomePin pinned = pin_and_copy(into.bytes_);
    into.version_ = pinned.version();
    into.base_size_ = pinned.base_size();
    into.log_size_ = pinned.log_size();
  }

  // Writing. Where a `try_` form returns false, the other throws RomeFullError.

  /// Readers see all of `bytes` or none. False if the log has no room for them.
  [[nodiscard]] bool try_append(std::span<const std::byte> bytes, Where where = Where::current());
  void append(std::span<const std::byte> bytes, Where where = Where::current());

  /// The same, and counted in `RomePin::marks` if `is_marked` and not empty. So a reader can tell
  /// how many deletions, say, a log holds before it has read any of it.
  [[nodiscard]] bool try_append(std::span<const std::byte> bytes, bool is_marked,
                                Where where = Where::current());

  /// Starts the next version, with `base` and an empty log. False if readers pin every spare one.
  [[nodiscard]] bool try_compact(std::span<const std::byte> base, Where where = Where::current());
  void compact(std::span<const std::byte> base, Where where = Where::current());

  // For the thread whose turn it is to write.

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

  /// What the capacities count.
  struct Elements {
    std::string kind;
    std::size_t record_size;
    std::size_t change_size;
  };

  RawRome(Node& node, std::string_view name, const RomeOptions& options, const Elements& elements,
          Where where);
  RomePin pin_and_copy(std::vector<std::byte>& to);

  Object object_;
  std::unique_ptr<rome::Versions> versions_;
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

  /// The same object as bytes, for pins and the writer's questions.
  [[nodiscard]] RawRome& raw() { return raw_; }

 private:
  RawRome raw_;
};

}  // namespace farside
