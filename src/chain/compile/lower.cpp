// Turns each statement into a work request, and each comparison into compare-swaps.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "chain/compile/code.hpp"
#include "chain/compile/layout.hpp"
#include "chain/compile/passes.hpp"
#include "chain/source/tree.hpp"
#include "farside/chain/builder.hpp"

namespace farside::chain::compiler {
namespace {

using wqe::Opcode;

/// A byte that is known now, or else is found at `from` during the call.
struct Byte {
  std::optional<Address> from{};
  std::uint8_t value = 0;
};

using Pattern = std::array<Byte, sizeof(Word)>;

/// The bytes of a request's first word that the NIC ignores.
constexpr std::array<std::size_t, 6> kSpare{4, 5, 6, 0, 1, 2};

/// A comparison in two halves gives up one spare byte, to mark that the first half was equal.
constexpr std::size_t kHalf = kSpare.size() - 1;
constexpr std::size_t kMarkAt = kSpare.back();

/// A wider comparison is made in private words, each with room for a mark and this many bytes.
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

/// Emits the test of an If, as compare-swaps on the first 8 bytes of the requests that it guards.
class Comparison {
 public:
  Comparison(const source::If& test, Where where, Layout& layout, Lowered& out)
      : where_(where),
        layout_(layout),
        out_(out),
        left_(bytes_of(test.left, layout)),
        right_(bytes_of(test.right, layout)) {}

  /// Makes the request at `request` start with the word `equal` or `different` (see wqe::head),
  /// whatever the last lap left there.
  void guard(Address request, std::uint64_t equal, std::uint64_t different) {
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

 private:
  /// Shortens a wide comparison. Each piece of kPiece bytes is compared in a private word, whose
  /// first byte becomes kMark if the piece is equal. Only those first bytes remain to compare.
  void condense() {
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

  void store(Address word, const Pattern& bytes) {
    std::vector<Move> runs;
    for (const Byte& byte : bytes) {
      const Address from = byte.from ? *byte.from : layout_.new_constant(byte.value);
      if (runs.empty() || runs.back().from.end() != from) runs.push_back({word, {from, 0}, where_});
      ++runs.back().from.size;
      ++word;
    }
    out_.body.insert(out_.body.end(), runs.begin(), runs.end());
  }

  void compare_swap(Address word, const Pattern& expected, const Pattern& desired) {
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
    out_.body.emplace_back(Instruction{atomic(wqe::Opcode::kCompareSwap, word, swap, compare),
                                       "compare", where_, self});
  }

  Where where_;
  Layout& layout_;
  Lowered& out_;
  std::vector<Byte> left_;
  std::vector<Byte> right_;
};

static_assert(kMaxLength < wqe::kInline && kMaxLength <= Image::kMaxTransfer);

/// The one request that a Copy, an Add or a Reply comes to, and the edits that it needs first.
class LoweredStatement {
 public:
  LoweredStatement(const source::Statement& statement, Layout& layout)
      : layout_(&layout), instruction_{{}, {}, statement.where, layout.new_request()} {
    if (const auto* copy = std::get_if<source::Copy>(&statement.action)) lower(*copy);
    if (const auto* add = std::get_if<source::Add>(&statement.action)) lower(*add);
    if (const auto* reply = std::get_if<source::Reply>(&statement.action)) lower(*reply);
  }

  /// Lets it run only if the test comes out as `runs_if_equal` says.
  void guard(Comparison& test, bool runs_if_equal) {
    const auto segments = static_cast<std::uint8_t>(wqe::segments_of(instruction_.request));
    const std::uint64_t on = wqe::head(instruction_.request.opcode, segments);
    const std::uint64_t off = wqe::head(Opcode::kNop, segments);
    test.guard(instruction_.self, runs_if_equal ? on : off, runs_if_equal ? off : on);
    instruction_.is_off = runs_if_equal;
    is_guarded_ = true;
  }

  void emit(Lowered& out) const {
    const wqe::Request& request = instruction_.request;
    if (!is_guarded_ && request.opcode == Opcode::kWrite && request.remote.key == kOwnKey &&
        request.data[0].key == kOwnKey) {
      const wqe::Data& from = request.data[0];
      out.body.emplace_back(
          Move{request.remote.address, {from.address, from.length}, instruction_.where});
      return;
    }
    out.body.insert(out.body.end(), edits_.begin(), edits_.end());
    out.body.emplace_back(instruction_);
  }

 private:
  void lower(const source::Copy& copy) {
    const bool is_load = layout_->storage(copy.from.storage).is_memory();
    instruction_.label = is_load ? "load" : "copy";
    if (layout_->storage(copy.to.storage).is_memory()) instruction_.label = "store";
    instruction_.request.opcode = is_load ? Opcode::kRead : Opcode::kWrite;
    instruction_.request.remote = locate(is_load ? copy.from : copy.to, wqe::kRemoteAddressAt);
    append_data(is_load ? copy.to : copy.from, wqe::kDataAt);
  }

  void lower(const source::Add& add) {
    instruction_.label = "add";
    instruction_.request = atomic(Opcode::kAdd, layout_->span_of({add.to}).address,
                                  fill(add.addend, wqe::kOperandAt + sizeof(Word)));
  }

  void lower(const source::Reply& reply) {
    instruction_.label = "reply";
    instruction_.request.opcode = Opcode::kSend;
    for (const source::Range& part : reply.parts) append_data(part, wqe::kSendDataAt);
  }

  /// What to post in the field that ends at `end`: a constant, or zeros that an edit fills in.
  std::uint64_t fill(const source::Operand& operand, std::size_t end) {
    if (const auto* constant = std::get_if<Word>(&operand)) return *constant;
    const Span number = layout_->span_of(std::get<source::Field>(operand));
    reverse(number, instruction_.self + end, instruction_.where, edits_);
    return 0;
  }

  /// A range that depends on the call gets a key that covers only its storage.
  wqe::Remote locate(const source::Range& range, std::size_t address_at) {
    const auto* offset = std::get_if<Word>(&range.offset);
    if (offset != nullptr && std::holds_alternative<Word>(range.length) &&
        !layout_->storage(range.storage).is_memory()) {
      return {kOwnKey, layout_->span_of({range.storage, *offset}).address};
    }
    return {layout_->key_of(range.storage), fill(range.offset, address_at + sizeof(Word))};
  }

  void append_data(const source::Range& range, std::size_t first_at) {
    const std::size_t at = first_at + instruction_.request.data.size() * wqe::kSegmentSize;
    const wqe::Remote place = locate(range, at + wqe::kDataAddressAt);
    const Word length = fill(range.length, at + wqe::kDataLengthAt + sizeof(std::uint32_t));
    instruction_.request.data.push_back(
        {place.key, place.address, static_cast<std::uint32_t>(length)});
  }

  Layout* layout_;
  Instruction instruction_;
  std::vector<Move> edits_;
  bool is_guarded_ = false;
};

Instruction enable(Opcode opcode, std::size_t queue, std::string_view label, Layout& layout) {
  return {.request = {.opcode = opcode, .number = static_cast<std::uint32_t>(queue)},
          .label = label,
          .self = layout.new_request()};
}

/// Posts the RECV again, and clears the variables ahead of the next call.
void lower_entry(std::size_t receive_queue, Layout& layout, Lowered& out) {
  out.body.emplace_back(enable(Opcode::kEnableReceive, receive_queue, "take a call", layout));
  const Span zeros = layout.zeros();
  const Span variables = layout.variables();
  for (Address at = variables.address; at < variables.end(); at += zeros.size) {
    out.body.emplace_back(Move{at, {zeros.address, std::min(zeros.size, variables.end() - at)}});
  }
}

/// All comparisons come ahead of the arms, which may change what is compared. `decides` says that
/// the comparison also chooses between the block's jumps.
void lower_if(const Step& step, bool decides, Layout& layout, Lowered& out) {
  const Where where = step.statement->where;
  Comparison test(std::get<source::If>(step.statement->action), where, layout, out);
  std::vector<LoweredStatement> arms;
  for (const auto* statement : step.equal) arms.emplace_back(*statement, layout).guard(test, true);
  for (const auto* statement : step.different) {
    arms.emplace_back(*statement, layout).guard(test, false);
  }
  if (decides) {
    // Turned on, the first jump also grows to cover the second, which is then never run.
    Instruction& jump = out.jumps[0];
    const auto segments = static_cast<std::uint8_t>(wqe::segments_of(jump.request));
    test.guard(jump.self, wqe::head(Opcode::kEnable, 2 * wqe::kBlockSize / wqe::kSegmentSize),
               wqe::head(Opcode::kNop, segments));
    jump.is_off = true;
    jump.where = out.jumps[1].where = where;
  }
  for (const LoweredStatement& action : arms) action.emit(out);
}

}  // namespace

Lowered lower(const Flow& flow, BlockId id, Layout& layout, const CompileOptions& options) {
  const BasicBlock& block = flow[id];
  Lowered out;
  if (block.branches()) {
    out.jumps.push_back(enable(Opcode::kEnable, block.equal, "jump if equal", layout));
  }
  out.jumps.push_back(enable(Opcode::kEnable, block.different, "jump", layout));
  if (id == kEntry) lower_entry(flow.size(), layout, out);
  std::size_t requests = 0;
  for (const Step& step : block.steps) {
    const std::size_t before = out.body.size();
    if (std::holds_alternative<source::If>(step.statement->action)) {
      lower_if(step, block.branches() && &step == &block.steps.back(), layout, out);
    } else {
      LoweredStatement(*step.statement, layout).emit(out);
    }
    requests += std::count_if(out.body.begin() + before, out.body.end(), [](const auto& item) {
      return std::holds_alternative<Instruction>(item);
    });
    check_size(requests, options);  // early, since one wide comparison makes hundreds
  }
  return out;
}

}  // namespace farside::chain::compiler
