#include "objects/stores/range/index.hpp"

#include <algorithm>

namespace farside::range {

void Index::assign(std::string encoded) {
  encoded_ = std::move(encoded);
  blocks_.clear();
  for (std::size_t at = 0; at < encoded_.size(); at += Entry(&encoded_[at]).size()) {
    blocks_.push_back({at, unaligned<Tally>(Entry(&encoded_[at]).value().data())});
  }
  if (blocks_.empty()) blocks_.emplace_back();
  heads_.resize(blocks_.size() - 1);
  if (heads_.empty()) return;

  const std::string_view first = first_key(0);
  const std::string_view last = first_key(blocks() - 1);
  shared_ = static_cast<std::size_t>(std::ranges::mismatch(first, last).in1 - first.begin());
  for (std::size_t block = 0; block < blocks(); ++block) heads_[block] = head_of(first_key(block));
}

std::size_t Index::lower_bound(std::string_view key) const {
  if (heads_.empty()) return 0;
  const int order = compare(key.substr(0, shared_), first_key(0).substr(0, shared_));
  if (order != 0) return order < 0 ? 0 : blocks();

  const Word head = head_of(key);
  const auto block_of = [&](const Word& each) {
    return static_cast<std::size_t>(&each - heads_.data());
  };
  const auto found = std::ranges::partition_point(heads_, [&](const Word& each) {
    return each == head ? precedes(first_key(block_of(each)), key) : each < head;
  });
  return static_cast<std::size_t>(found - heads_.begin());
}

Word Index::head_of(std::string_view key) const {
  Word head = 0;
  key.copy(reinterpret_cast<char*>(&head), sizeof(head), shared_);
  return __builtin_bswap64(head);
}

}  // namespace farside::range
