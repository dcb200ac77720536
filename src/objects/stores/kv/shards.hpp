#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "farside/objects/kv_store.hpp"
#include "objects/stores/kv/puts.hpp"
#include "objects/stores/kv/router.hpp"

namespace farside::kv {

/// The option, or its default.
std::size_t inline_bytes_of(const Node& node, const KvOptions& options);

/// All the memory of a store, and which part of it a key belongs to.
class Shards {
 public:
  Shards(const Object& store, const KvOptions& options, Where where);

  [[nodiscard]] const Ranks& hosts() const { return router_.hosts(); }
  [[nodiscard]] Key locate(std::string_view key) const;
  [[nodiscard]] Shard& operator[](std::size_t index) { return shards_[index]; }

  /// Returns `action(scratch)`, with the calling thread's Scratch.
  template <class Action>
  auto with_scratch(Action action) {
    std::unique_ptr<Scratch>& mine = scratch_.mine();
    if (!mine) mine = std::make_unique<Scratch>();
    Scratch& scratch = *mine;
    try {
      return action(scratch);
    } catch (const PeerError&) {
      scratch.abandon_results();
      throw;
    }
  }

  std::vector<std::optional<std::string>> get_many(std::span<const std::string_view> keys);

  /// Puts some of the first entries together, and removes those from `entries`. Returns the ones
  /// among them that are left to be put singly.
  std::vector<Put> put_some(std::span<const KvStore::Entry>& entries);

  /// For CollidingStore.
  static void keep_fingerprint_bits(KvStore& store, unsigned bits) {
    store.shards_->fingerprint_mask_ &= (Word{1} << bits) - 1;
  }

 private:
  Node& node_;
  Router router_;
  Word fingerprint_mask_ = (Word{1} << SlotFormat::kFingerprintBits) - 1;
  BucketFormat format_;
  std::size_t buckets_;
  Region<Word> index_;
  Region<Word> records_;
  allocator::Pool pool_;
  std::vector<Shard> shards_;
  PerThread<std::unique_ptr<Scratch>> scratch_;
};

/// For checks of the store itself: one that keeps fewer bits of each hash, so that keys collide.
struct CollidingStore : KvStore {
  CollidingStore(Node& node, std::string_view name, const KvOptions& options, unsigned bits = 0,
                 Where where = Where::current())
      : KvStore(node, name, options, where) {
    Shards::keep_fingerprint_bits(*this, bits);
  }
};

}  // namespace farside::kv
