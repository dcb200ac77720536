#pragma once

#include <optional>
#include <string>
#include <vector>

#include "farside/objects/kv_store.hpp"
#include "objects/stores/kv/router.hpp"
#include "objects/stores/kv/shard.hpp"

namespace farside::kv {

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
    std::optional<Scratch>& mine = scratch_.mine();
    Scratch& scratch = mine ? *mine : mine.emplace(node_);
    try {
      return action(scratch);
    } catch (const PeerError&) {
      scratch.replace_get_buffers(node_);  // abandoned gets may still land in the old ones
      throw;
    }
  }

  /// Gets up to `Scratch::kMaxGets` keys at once.
  void get_many(Scratch& scratch, std::span<const std::string_view> keys,
                std::span<std::optional<std::string>> values);

  /// For CollidingStore.
  static void keep_fingerprint_bits(KvStore& store, unsigned bits) {
    store.shards_->fingerprint_mask_ &= (Word{1} << bits) - 1;
  }

 private:
  Node& node_;
  Router router_;
  Word fingerprint_mask_ = (Word{1} << SlotFormat::kFingerprintBits) - 1;
  Region<Bucket> index_;
  Region<Word> records_;
  allocator::Pool pool_;
  std::vector<Shard> shards_;
  PerThread<std::optional<Scratch>> scratch_;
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
