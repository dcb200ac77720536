#include "objects/memory/heap/hazards.hpp"

#include <bit>
#include <vector>

namespace farside::heaps {

Hazards::Hazards(const allocator::Pool& pool, RemoteSpan<Word> table)
    : heap_(pool.owner()),
      node_(pool.node()),
      table_(table),
      row_(table.subspan(pool.my_row() * kRowWords, kRowWords)) {}

std::uint8_t Hazards::announce(std::size_t start) {
  const auto slot = static_cast<std::uint8_t>(std::countr_one(used_));
  node_.put(row_[slot], slot == kOverflow ? overflow_ + 1 : start + 1);
  if (slot == kOverflow) {
    ++overflow_;
  } else {
    used_ |= 1U << slot;
  }
  return slot;
}

void Hazards::withdraw(std::uint8_t slot) {
  used_ &= ~(1U << slot);
  node_.put(row_[slot], slot == kOverflow ? --overflow_ : 0);
}

Hazards::Listed Hazards::of(const Ranks& ranks) const {
  Listed listed;
  for (const Rank rank : ranks) {
    std::vector<Word> words(rows_of(rank).size());
    node_.read(words, rows_of(rank));
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (words[i] == 0) continue;
      if (i % kRowWords == kOverflow) {
        listed.has_more = true;
      } else {
        listed.starts.insert(words[i] - 1);
      }
    }
  }
  return listed;
}

void Hazards::clear(const Ranks& dead, const Starts& pending) const {
  for (const Rank rank : dead) {
    std::vector<Word> words(rows_of(rank).size());
    node_.read(words, rows_of(rank));
    for (std::size_t i = 0; i < words.size(); ++i) {
      if (words[i] == 0) continue;
      const bool stays =
          i % kRowWords == kOverflow ? !pending.empty() : pending.contains(words[i] - 1);
      if (!stays) node_.put(rows_of(rank)[i], 0);
    }
  }
}

RemoteSpan<Word> Hazards::rows_of(Rank rank) const {
  const std::size_t words = static_cast<std::size_t>(node_.max_threads()) * kRowWords;
  return table_.subspan(heap_.index_of(rank) * words, words);
}

}  // namespace farside::heaps
