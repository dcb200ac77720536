#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "farside/error.hpp"
#include "farside/object.hpp"
#include "farside/objects/topology.hpp"

namespace farside {

namespace kv {
class Shards;
}

/// The size of a KvStore, which does not grow, and where its entries lie.
struct KvOptions {
  /// The entries that each host's index is sized for. About twice as many fit, but a get of the
  /// later ones takes longer. Each takes 53 bytes and 4/3 of `inline_bytes`, or 21 if that is 0.
  std::size_t entries_per_host = std::size_t{1} << 18;
  /// Room for keys and values. An entry takes 8 bytes more than they do, rounded up to 16.
  std::size_t bytes_per_host = std::size_t{64} << 20;
  /// The participants that hold entries; the others only use them. None means all of them.
  Ranks hosts = {};
  /// The nodes that build the store. None means every node.
  Ranks participants = {};
  /// With a topology, a key from `key_for(owner, name)` lies on a preferred peer of `owner`, and
  /// any other on any host. `hosts` must then include the topology's hosts, and defaults to them.
  std::optional<Topology> topology = {};
  /// An entry is *small* if its key and value have at most this many bytes together, rounded up to
  /// 8. The index keeps a copy of most small entries, so that a get needs one request. The default
  /// is 88. Under the checker it is 0, since copies change no result and make a check very slow.
  std::optional<std::size_t> inline_bytes = {};
};

/// The host of a key has no room for a write. That write changes nothing, and the store stays
/// usable.
class StoreFullError : public ResourceError {
 public:
  using ResourceError::ResourceError;
};

/// A linearizable hash table of byte strings, sharded over its hosts. Any thread of any participant
/// may call it. No call takes a lock or needs a host's CPU, so a thread that stalls or dies holds
/// up nobody. A call throws PeerError only if the key's host has failed. See docs/stores.md.
class KvStore {
 public:
  static constexpr std::size_t kMaxKeyBytes = 65'535;
  static constexpr std::size_t kMaxValueBytes = std::size_t{16} << 20;
  static constexpr std::size_t kMaxBytesPerHost = std::size_t{16} << 30;
  static constexpr std::size_t kMaxEntriesPerHost = std::size_t{1} << 30;
  static constexpr std::size_t kMaxInlineBytes = 120;

  /// A key and its value.
  using Entry = std::pair<std::string_view, std::string_view>;

  /// A visitor may call the store. Its arguments are valid until it returns.
  using Visitor = std::function<void(std::string_view key, std::string_view value)>;

  KvStore(Node& node, std::string_view name, const KvOptions& options = {},
          Where where = Where::current());
  KvStore(const KvStore&) = delete;
  KvStore& operator=(const KvStore&) = delete;
  ~KvStore();

  std::optional<std::string> get(std::string_view key, Where where = Where::current());

  /// Gets into `value`, reusing its capacity. False, with `value` unchanged, if `key` is absent.
  bool get(std::string_view key, std::string& value, Where where = Where::current());

  /// Gets each key, with the round trips overlapped. Together the results are not a snapshot.
  std::vector<std::optional<std::string>> get_many(std::span<const std::string_view> keys,
                                                   Where where = Where::current());

  // A write has taken effect everywhere when it returns. These four throw StoreFullError if there
  // is no room for the new value beside the old one.

  void put(std::string_view key, std::string_view value, Where where = Where::current());

  /// Puts each entry, with the round trips overlapped. They take effect one by one and in any
  /// order, but the last value of a repeated key stays. If it throws StoreFullError or PeerError,
  /// any of them may have taken effect.
  void put_many(std::span<const Entry> entries, Where where = Where::current());

  /// Puts only if `key` is absent. True if it did.
  bool insert(std::string_view key, std::string_view value, Where where = Where::current());

  /// Puts only if `key` is present with the value `expected`. True if it did.
  bool compare_and_set(std::string_view key, std::string_view expected, std::string_view desired,
                       Where where = Where::current());

  /// True if `key` was present. Needs no room.
  bool erase(std::string_view key, Where where = Where::current());

  /// Visits the entries of all hosts, or of one, in no order. A key that is present throughout is
  /// visited once, with a value that it had meanwhile. One that is inserted or erased meanwhile may
  /// be missed, and one that is erased and inserted again may be repeated.
  void for_each(const Visitor& visit, Where where = Where::current());
  void for_each_on(Rank host, const Visitor& visit, Where where = Where::current());

  /// The nodes that hold entries, in ascending order.
  [[nodiscard]] const Ranks& hosts() const;
  [[nodiscard]] Rank host_of(std::string_view key) const;

  /// Makes a key that names its owner, for a store with a topology: "@3/name" for node 3. Any node
  /// may use it. Throws RangeError if `owner` is not in the job. See docs/remote-memory.md.
  [[nodiscard]] std::string key_for(Rank owner, std::string_view name) const;

 private:
  friend class kv::Shards;

  Object object_;
  std::unique_ptr<kv::Shards> shards_;
};

}  // namespace farside
