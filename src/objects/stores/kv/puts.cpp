// Takes each step of a put (see shard.cpp) for many keys together, in one round trip to all their
// hosts. If a host fails, the others still finish, so that no room stays taken on them.

#include "objects/stores/kv/puts.hpp"

#include <algorithm>
#include <exception>
#include <map>

#include "objects/stores/kv/searches.hpp"

namespace farside::kv {
namespace {

/// The state of one put.
struct Attempt {
  const Put* put = nullptr;
  Probe probe = {};  // if the key is absent
  SlotView slot = {};
  Extent old = {};  // empty if the key is absent
  Extent fresh = {};
  Swap swap = {};  // the last that was posted
  Local<Word> found = {};
  bool is_alive = true;  // it has taken effect, or still may

  [[nodiscard]] bool is_insert() const { return old.granules == 0; }
};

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
  Work claim_room() { return bulk_.post_claims(); }

  Work swap_headers() {
    Work work;
    for (std::size_t i = 0; i < attempts_.size(); ++i) {
      Attempt& attempt = *attempts_[i];
      attempt.fresh = bulk_.taken()[i];
      if (attempt.fresh.granules == 0) attempt.is_alive = false;
      if (!attempt.is_alive || !attempt.is_insert()) continue;
      work |= post(attempt, shard_.header_swap(attempt.put->key, attempt.probe));
    }
    return work;
  }

  Work swap_slots() {
    Work work;
    for (Attempt* attempt : attempts_) {
      const auto is_there = [&] { return shard_.is_unchanged(shard_.index().slot(attempt->slot)); };
      attempt->is_alive =
          attempt->is_alive &&
          (attempt->is_insert() ? has_swapped(*attempt) : bulk_.reserve(attempt->old, is_there));
      if (!attempt->is_alive) continue;
      const auto& [key, value] = *attempt->put;
      const Word tag = attempt->is_insert() ? key.tag(attempt->probe.empty_distance)
                                            : SlotFormat::tag(attempt->slot.seen);
      shard_.records().write(scratch_, key.text, value, std::span(&attempt->fresh, 1));
      work |= post(*attempt, shard_.slot_swap(attempt->slot, tag, attempt->fresh));
    }
    return work;
  }

  /// Its last operation is an atomic, so all the others have landed when that is done.
  Work finish() {
    std::vector<Extent> unused;
    for (Attempt* attempt : attempts_) {
      attempt->is_alive = attempt->is_alive && has_swapped(*attempt);
      const auto& [key, value] = *attempt->put;
      if (attempt->is_alive) {
        shard_.index().put_cell(attempt->slot, attempt->swap.desired, key.text, value);
      }
      const Extent extent = attempt->is_alive ? attempt->old : attempt->fresh;
      if (extent.granules != 0) unused.push_back(extent);
    }
    return bulk_.post_end(unused);
  }

  Work close() {
    bulk_.close();
    return {};
  }

 private:
  Work post(Attempt& attempt, const Swap& swap) {
    attempt.swap = swap;
    return node_.compare_swap(attempt.found, swap.old.slot, swap.old.seen, swap.desired);
  }
  static bool has_swapped(const Attempt& attempt) {
    return attempt.found.load() == attempt.swap.old.seen;
  }

  Node& node_;
  Shard& shard_;
  RecordScratch& scratch_;
  allocator::BulkAllocator& bulk_;
  Allocator::Scope scope_;
  std::vector<Attempt*> attempts_;
  std::vector<std::size_t> sizes_;
};

class Puts {
 public:
  Puts(Node& node, std::span<Shard> shards, Scratch& scratch, std::span<const Put> puts)
      : node_(node), shards_(shards), scratch_(scratch), attempts_(puts.size()) {
    const LocalSpan<Word> results = scratch.results.take(node, puts.size());
    for (std::size_t i = 0; i < puts.size(); ++i) {
      attempts_[i] = {.put = &puts[i], .found = results[i]};
    }
  }

  std::vector<Put> run() {
    find_slots();
    for (Attempt& attempt : attempts_) {
      if (!attempt.is_alive) continue;
      const std::size_t shard = attempt.put->key.shard;
      hosts_.try_emplace(shard, node_, shards_[shard], scratch_.records).first->second.add(attempt);
    }
    step(&HostPuts::start);
    while (step(&HostPuts::claim_room)) continue;
    for (const auto next :
         {&HostPuts::swap_headers, &HostPuts::swap_slots, &HostPuts::finish, &HostPuts::close}) {
      step(next);
    }
    if (failure_) std::rethrow_exception(failure_);

    std::vector<Put> rest;
    for (const Attempt& attempt : attempts_) {
      if (!attempt.is_alive) rest.push_back(*attempt.put);
    }
    return rest;
  }

 private:
  /// An insert needs a second search that sees the same header, unless that is still zero.
  void find_slots() {
    std::vector<Attempt*> wanted(attempts_.size());
    std::ranges::transform(attempts_, wanted.begin(), [](Attempt& attempt) { return &attempt; });
    for (int round = 0; round < 2 && !wanted.empty(); ++round) {
      std::vector<Key> keys(wanted.size());
      std::ranges::transform(wanted, keys.begin(), [](Attempt* each) { return each->put->key; });
      std::vector<Attempt*> again;
      search_many(node_, shards_, scratch_, keys, {Fields::kKey, true},
                  [&](std::size_t number, const Search& search) {
                    if (!note(*wanted[number], search)) again.push_back(wanted[number]);
                  });
      wanted = std::move(again);
    }
    for (Attempt* attempt : wanted) attempt->is_alive = false;
  }

  /// False if the key needs another search.
  static bool note(Attempt& attempt, const Search& search) {
    if (const std::optional<Search::Entry>& entry = search.entry()) {
      attempt.slot = entry->slot;
      attempt.old = entry->record.first;
      attempt.is_alive = entry->record.pieces.empty();
      return true;
    }
    const Word earlier_header = std::exchange(attempt.probe, search.probe()).header;
    attempt.slot = attempt.probe.empty_slot.value_or(SlotView{});
    attempt.is_alive = attempt.probe.empty_slot.has_value();
    return earlier_header == attempt.probe.header;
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
