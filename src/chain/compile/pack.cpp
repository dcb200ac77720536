// A READ takes one run of bytes and scatters it to many places. So one READ can do all the moves
// whose sources lie close together and do not overlap, and drop the bytes between them in the sink.

#include <algorithm>

#include "chain/compile/passes.hpp"

namespace farside::chain::compiler {
namespace {

/// A READ of this many bytes takes no more moves, and a move of this many has a READ to itself.
constexpr std::size_t kLong = 4096;

/// At most this many READs are being filled at once, so that packing takes linear time.
constexpr std::size_t kMaxOpen = 16;

/// One READ that is being filled with moves, in ascending order of their sources.
class ScatterRead {
 public:
  explicit ScatterRead(Address start)
      : instruction_{{.opcode = wqe::Opcode::kRead, .remote = {kOwnKey, start}}, "re-arm"},
        end_(start) {}

  /// Whether it might still take a move from `address`, or beyond.
  [[nodiscard]] bool is_open(Address address) const {
    return address <= end_ + Layout::kSink.size &&
           instruction_.request.data.size() + 2 <= kMaxPlaces &&
           end_ - instruction_.request.remote.address < kLong;
  }

  [[nodiscard]] bool fits(Span from) const { return from.address >= end_ && from.size < kLong; }

  void take(const Move& move) {
    if (move.from.address > end_) append(Layout::kSink.address, move.from.address - end_);
    append(move.to, move.from.size);
    if (instruction_.where.line() == 0 && move.where.line() != 0) {
      instruction_.where = move.where;
      instruction_.label = "move operands";
    }
  }

  [[nodiscard]] const Instruction& instruction() const { return instruction_; }

 private:
  void append(Address to, std::uint64_t bytes) {
    const auto size = static_cast<std::uint32_t>(bytes);
    std::vector<wqe::Data>& places = instruction_.request.data;
    if (!places.empty() && places.back().address + places.back().length == to) {
      places.back().length += size;
    } else {
      places.push_back({kOwnKey, to, size});
    }
    end_ += size;
  }

  Instruction instruction_;
  Address end_;
};

}  // namespace

void pack(Phase& phase) {
  std::ranges::stable_sort(phase.moves, {}, [](const Move& move) { return move.from.address; });
  std::vector<ScatterRead> open;
  for (const Move& move : phase.moves) {
    const Address from = move.from.address;
    const bool is_crowded = open.size() == kMaxOpen;
    std::erase_if(open, [&](const ScatterRead& scatter) {
      const bool is_done = is_crowded || !scatter.is_open(from);
      if (is_done) phase.instructions.push_back(scatter.instruction());
      return is_done;
    });
    const auto fit = std::ranges::find_if(open, [&](auto& one) { return one.fits(move.from); });
    (fit == open.end() ? open.emplace_back(from) : *fit).take(move);
  }
  for (const ScatterRead& scatter : open) phase.instructions.push_back(scatter.instruction());
  phase.moves.clear();
}

}  // namespace farside::chain::compiler
