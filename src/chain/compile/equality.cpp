#include "chain/compile/equality.hpp"

#include <algorithm>
#include <span>

namespace farside::chain::compiler {
namespace {

/// The bytes of a request's first word that the NIC ignores.
constexpr std::array<std::size_t, 6> kSpare{4, 5, 6, 0, 1, 2};

/// A test in two halves gives up one of them, to mark that the first half was equal.
constexpr std::size_t kHalf = kSpare.size() - 1;
constexpr std::size_t kMarkAt = kSpare.back();

/// A word of private data has room for a mark and this many bytes.
constexpr std::size_t kPiece = sizeof(Word) - 1;

constexpr Byte kMark{.value = 1};

std::vector<Byte> bytes_of(const source::Field& field, const Layout& layout) {
  const source::Storage& storage = layout.storage(field.storage);
  std::vector<Byte> bytes(field.width);
  for (std::size_t i = 0; i < field.width; ++i) {
    if (storage.kind == source::Storage::Kind::kConstant) {
      bytes[i].value = static_cast<std::uint8_t>(storage.bytes[field.offset + i]);
    } else {
      bytes[i].from = layout.span_of(field).address + i;
    }
  }
  return bytes;
}

Pattern head_with(std::uint64_t head, std::span<const Byte> spare = {}) {
  Pattern bytes;
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i].value = (head >> (8 * i)) & 0xff;
  for (std::size_t i = 0; i < spare.size(); ++i) bytes[kSpare[i]] = spare[i];
  return bytes;
}

}  // namespace

Equality::Equality(const source::If& test, Where where, Layout& layout, Lowered& out)
    : where_(where),
      layout_(layout),
      out_(out),
      left_(bytes_of(test.left, layout)),
      right_(bytes_of(test.right, layout)) {}

void Equality::guard(Address request, std::uint64_t equal, std::uint64_t different) {
  while (left_.size() > 2 * kHalf) condense();
  const std::span<const Byte> left = left_;
  const std::span<const Byte> right = right_;
  if (left.size() <= kSpare.size()) {
    store(request, head_with(different, left));
    compare_swap(request, head_with(different, right), head_with(equal));
    return;
  }
  // The first compare-swap installs the second half, and a mark without which the second fails.
  Pattern left_rest = head_with(different, left.subspan(kHalf));
  Pattern right_rest = head_with(different, right.subspan(kHalf));
  left_rest[kMarkAt] = right_rest[kMarkAt] = kMark;
  store(request, head_with(different, left.first(kHalf)));
  compare_swap(request, head_with(different, right.first(kHalf)), left_rest);
  compare_swap(request, right_rest, head_with(equal));
}

/// Compares all pieces at once. What is left to test is that each has got its mark.
void Equality::condense() {
  std::vector<Byte> marks;
  for (std::size_t at = 0; at < left_.size(); at += kPiece) {
    const std::size_t size = std::min(kPiece, left_.size() - at);
    Pattern left{};
    Pattern right{};
    std::copy_n(&left_[at], size, &left[1]);
    std::copy_n(&right_[at], size, &right[1]);
    const Address word = layout_.new_word("pieces");
    store(word, left);
    compare_swap(word, right, {kMark});
    marks.push_back({.from = word});
  }
  right_.assign(marks.size(), kMark);
  left_ = std::move(marks);
}

void Equality::store(Address word, const Pattern& bytes) {
  std::vector<Move> runs;
  for (const Byte& byte : bytes) {
    const Address from = byte.from ? *byte.from : layout_.new_constant(byte.value);
    if (runs.empty() || runs.back().from.end() != from) runs.push_back({word, {from, 0}, where_});
    ++runs.back().from.size;
    ++word;
  }
  out_.body.insert(out_.body.end(), runs.begin(), runs.end());
}

void Equality::compare_swap(Address word, const Pattern& expected, const Pattern& desired) {
  const Address self = layout_.new_request();
  const auto operand = [&](const Pattern& bytes, std::size_t field) {
    Word known = 0;
    for (std::size_t i = 0; i < bytes.size(); ++i) {
      known |= Word{bytes[i].value} << (8 * i);
      const Address to = self + field + sizeof(Word) - 1 - i;
      if (const auto from = bytes[i].from) out_.body.emplace_back(Move{to, {*from, 1}, where_});
    }
    return known;
  };
  const Word swap = operand(desired, wqe::kOperandAt);
  const Word compare = operand(expected, wqe::kCompareAt);
  out_.body.emplace_back(
      Work{atomic(wqe::Opcode::kCompareSwap, word, swap, compare), "compare", where_, self});
}

}  // namespace farside::chain::compiler
