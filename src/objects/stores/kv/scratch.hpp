#pragma once

#include <span>
#include <vector>

#include "farside/region.hpp"
#include "objects/stores/kv/layout.hpp"

namespace farside::kv {

/// One thread's working memory. It holds nothing from one call of the store to the next.
class Scratch {
 public:
  /// The gets that a thread may have in flight, each in a lane of its own.
  static constexpr std::size_t kLanes = 16;
  static constexpr std::size_t kLaneWords = kMaxFrontWords + 1;

  explicit Scratch(Node& node) : landing_(node, kLanes * kLaneWords) {}

  /// Where gets land. It holds the front of a record, and one word more.
  [[nodiscard]] LocalSpan<Word> lane(std::size_t index = 0) const {
    return landing_.local_span().subspan(index * kLaneWords, kLaneWords);
  }

  void move_lanes(Node& node) { landing_ = Buffer<Word>(node, landing_.size()); }

  /// At least `words` words for the record that is being read or written.
  [[nodiscard]] std::span<Word> record(std::size_t words) {
    if (record_.size() < words) record_.resize(words);
    return {record_.data(), words};
  }

  /// Where the record lies that was read last, if it is in pieces.
  [[nodiscard]] std::vector<Extent>& pieces() { return pieces_; }

  /// Where the record that is being written lies.
  [[nodiscard]] std::vector<Extent>& extents() { return extents_; }

  /// Room for one get that spans several pieces.
  [[nodiscard]] std::vector<Word>& span_of_pieces() { return span_of_pieces_; }

 private:
  Buffer<Word> landing_;
  std::vector<Word> record_;
  std::vector<Extent> pieces_;
  std::vector<Extent> extents_;
  std::vector<Word> span_of_pieces_;
};

}  // namespace farside::kv
