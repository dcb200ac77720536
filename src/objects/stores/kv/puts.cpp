// Takes each step of a put (see shard.cpp) for many keys together, in one round trip to all their
// hosts. The room comes first, so each overwrite can be posted as soon as its search has ended. If
// a host fails, the others still finish, so that no room stays taken on them.

#include "objects/stores/kv/puts.hpp"

#include <algorithm>
#include <exception>
#include <map>

#include "objects/stores/kv/searches.hpp"

namespace farside::kv {
namespace {

/// The state of one put.
struct Attempt {
  enum class State : std::uint8_t { kSearching, kOverwriting, kInserting, kDone, kFailed };

  /// The result of the swap that was posted last.
  [[nodiscard]] bool has_swapped() const { return found.load() == expected; }

  const Put* put = nullptr;
  Local<Word> found = {};
  Word expected = 0;
  Extent fresh = {};
  Extent old = {};
  Probe probe = {};
  State state = State::kSearching;
};
using State = Attempt::State;

/// The puts to one host. Each step posts operations, which must be done before the next step.
class HostPuts {
 public:
  HostPuts(Node& node, Shard& shard, RecordScratch& scratch)
      : node_(node),
        shard_(shard),
        scratch_(scratch),
        bulk_(shard.my_allocator().bulk()),
        scope_(shard.my_allocator().allocator()) {}

  void add(Attempt& attempt) {
    attempts_.push_back(&attempt);
    const std::size_t words = Records::words_for(attempt.put->key.text, attempt.put->value);
    sizes_.push_back(divide_up(words, kGranuleWords));
  }

  Work start() { return bulk_.post_start(sizes_); }

  Work claim_room() {
    if (const Work work = bulk_.post_claims()) return work;
    for (std::size_t i = 0; i < attempts_.size(); ++i) {
      attempts_[i]->fresh = bulk_.taken()[i];
      if (bulk_.taken()[i].granules == 0) attempts_[i]->state = State::kFailed;
    }
    return {};
  }

  /// An insert needs a second search that sees the same header, unless that is still zero.
  void on_search(Attempt& attempt, const Search& search) {
    if (const std::optional<Search::Entry>& entry = search.entry()) {
      return overwrite(attempt, *entry);
    }
    if (std::exchange(attempt.probe, search.probe()).header != search.probe().header) return;
    attempt.state = attempt.probe.empty_slot ? State::kInserting : State::kFailed;
  }

  Work swap_headers() {
    for (Attempt* attempt : attempts_) {
      if (attempt->state != State::kInserting) continue;
      post(*attempt, shard_.header_swap(attempt->put->key, attempt->probe));
    }
    return std::exchange(swaps_, {});
  }

  Work swap_empty_slots() {
    for (Attempt* attempt : attempts_) {
      if (attempt->state != State::kInserting) continue;
      if (attempt->has_swapped()) {
        write_record(*attempt);
        post(*attempt, shard_.insert_swap(attempt->put->key, attempt->probe, attempt->fresh));
      } else {
        attempt->state = State::kFailed;
      }
    }
    return std::exchange(swaps_, {});
  }

  /// Its last operation is an atomic, so all the others have landed when that is done.
  Work finish() {
    std::vector<Extent> unused;
    for (Attempt* attempt : attempts_) {
      const bool is_insert = attempt->state == State::kInserting;
      const bool is_done =
          (is_insert || attempt->state == State::kOverwriting) && attempt->has_swapped();
      attempt->state = is_done ? State::kDone : State::kFailed;
      if (const auto& [key, value] = *attempt->put; is_done && is_insert) {
        shard_.index().put_cell(attempt->probe.empty_slot.value_or(SlotView{}),
                                shard_.insert_swap(key, attempt->probe, attempt->fresh).desired,
                                key.text, value);
      }
      const Extent extent = is_done ? attempt->old : attempt->fresh;
      if (extent.granules != 0) unused.push_back(extent);
    }
    return bulk_.post_end(unused);
  }

  Work close() {
    bulk_.close();
    return {};
  }

 private:
  /// It puts the cell early, which is safe for the reasons that `Shard::overwrite` gives.
  void overwrite(Attempt& attempt, const Search::Entry& entry) {
    const Swap swap = shard_.slot_swap(entry.slot, SlotFormat::tag(entry.slot.seen), attempt.fresh);
    attempt.state = State::kFailed;
    if (!entry.record.pieces.empty()) return;
    attempt.old = entry.record.first;
    if (!bulk_.reserve(attempt.old, [&] { return shard_.is_unchanged(swap.old); })) return;
    write_record(attempt);
    post(attempt, swap);
    shard_.index().put_cell(entry.slot, swap.desired, attempt.put->key.text, attempt.put->value);
    attempt.state = State::kOverwriting;
  }

  void write_record(const Attempt& attempt) {
    shard_.records().write(scratch_, attempt.put->key.text, attempt.put->value,
                           std::span(&attempt.fresh, 1));
  }

  void post(Attempt& attempt, const Swap& swap) {
    attempt.expected = swap.old.seen;
    swaps_ |= node_.compare_swap(attempt.found, swap.old.slot, swap.old.seen, swap.desired);
  }

  Node& node_;
  Shard& shard_;
  RecordScratch& scratch_;
  allocator::BulkAllocator& bulk_;
  Allocator::Scope scope_;
  std::vector<Attempt*> attempts_;
  std::vector<std::size_t> sizes_;
  Work swaps_;
};

class Puts {
 public:
  Puts(Node& node, std::span<Shard> shards, Scratch& scratch, std::span<const Put> puts)
      : node_(node), shards_(shards), scratch_(scratch) {
    const LocalSpan<Word> results = scratch.results.take(node, puts.size());
    attempts_.reserve(puts.size());
    for (const Put& put : puts) {
      attempts_.push_back({.put = &put, .found = results[attempts_.size()]});
      const std::size_t shard = put.key.shard;
      hosts_.try_emplace(shard, node, shards[shard], scratch.records)
          .first->second.add(attempts_.back());
    }
  }

  std::vector<Put> run() {
    step(&HostPuts::start);
    while (step(&HostPuts::claim_room)) continue;
    for (int round = 0; round < 2 && !failure_; ++round) search();
    for (const auto next : {&HostPuts::swap_headers, &HostPuts::swap_empty_slots, &HostPuts::finish,
                            &HostPuts::close}) {
      step(next);
    }
    if (failure_) std::rethrow_exception(failure_);

    std::vector<Put> rest;
    for (const Attempt& attempt : attempts_) {
      if (attempt.state != State::kDone) rest.push_back(*attempt.put);
    }
    return rest;
  }

 private:
  void search() {
    std::vector<Attempt*> wanted;
    std::vector<Key> keys;
    keys.reserve(attempts_.size());
    for (Attempt& attempt : attempts_) {
      if (attempt.state == State::kSearching)
        keys.push_back(wanted.emplace_back(&attempt)->put->key);
    }
    try {
      search_many(node_, shards_, scratch_, keys, {Fields::kKey, true},
                  [&](std::size_t number, const Search& ended) {
                    hosts_.at(keys[number].shard).on_search(*wanted[number], ended);
                  });
    } catch (const PeerError&) {
      failure_ = std::current_exception();
    }
  }

  /// Takes one step on every host that has not failed. True if any posted something.
  bool step(Work (HostPuts::*post)()) {
    std::map<std::size_t, Work> works;
    const Batch batch(node_);
    on_each_host([&](std::size_t shard, HostPuts& host) { works[shard] = (host.*post)(); });
    // Or the results are loaded before they land.
    on_each_host([&](std::size_t shard, HostPuts& /*host*/) { node_.wait(works[shard]); });
    return std::ranges::any_of(works, [](const auto& each) { return bool(each.second); });
  }

  template <class Action>
  void on_each_host(Action action) {
    for (auto host = hosts_.begin(); host != hosts_.end();) {
      try {
        action(host->first, host->second);
        ++host;
      } catch (const PeerError&) {
        failure_ = std::current_exception();
        host = hosts_.erase(host);
      }
    }
  }

  Node& node_;
  std::span<Shard> shards_;
  Scratch& scratch_;
  std::vector<Attempt> attempts_;
  std::map<std::size_t, HostPuts> hosts_;
  std::exception_ptr failure_;
};

}  // namespace

std::vector<Put> try_puts(Node& node, std::span<Shard> shards, Scratch& scratch,
                          std::span<const Put> puts) {
  return Puts(node, shards, scratch, puts).run();
}

}  // namespace farside::kv
