#include <algorithm>

#include "chain/compile/equality.hpp"
#include "chain/compile/passes.hpp"
#include "farside/chain/builder.hpp"

namespace farside::chain::compiler {
namespace {

using wqe::Opcode;

static_assert(kMaxLength < wqe::kInline && kMaxLength <= Image::kMaxTransfer);

/// The one request that a Copy, an Add or a Reply comes to, and the edits that it needs first.
class Action {
 public:
  Action(const source::Statement& statement, Layout& layout)
      : layout_(&layout), work_{{}, {}, statement.where, layout.new_request()} {
    if (const auto* copy = std::get_if<source::Copy>(&statement.action)) lower(*copy);
    if (const auto* add = std::get_if<source::Add>(&statement.action)) lower(*add);
    if (const auto* reply = std::get_if<source::Reply>(&statement.action)) lower(*reply);
  }

  /// Lets it run only if the test comes out as `runs_if_equal` says.
  void guard(Equality& test, bool runs_if_equal) {
    const auto segments = static_cast<std::uint8_t>(wqe::segments_of(work_.request));
    const std::uint64_t on = wqe::head(work_.request.opcode, segments);
    const std::uint64_t off = wqe::head(Opcode::kNop, segments);
    test.guard(work_.self, runs_if_equal ? on : off, runs_if_equal ? off : on);
    work_.is_off = runs_if_equal;
    is_guarded_ = true;
  }

  void emit(Lowered& out) const {
    const wqe::Request& request = work_.request;
    if (!is_guarded_ && request.opcode == Opcode::kWrite && request.remote.key == kOwnKey &&
        request.data[0].key == kOwnKey) {
      const wqe::Data& from = request.data[0];
      out.body.emplace_back(Move{request.remote.address, {from.address, from.length}, work_.where});
      return;
    }
    out.body.insert(out.body.end(), edits_.begin(), edits_.end());
    out.body.emplace_back(work_);
  }

 private:
  void lower(const source::Copy& copy) {
    const bool is_load = layout_->storage(copy.from.storage).is_memory();
    work_.label = is_load ? "load" : "copy";
    if (layout_->storage(copy.to.storage).is_memory()) work_.label = "store";
    work_.request.opcode = is_load ? Opcode::kRead : Opcode::kWrite;
    work_.request.remote = locate(is_load ? copy.from : copy.to, wqe::kRemoteAddressAt);
    append_data(is_load ? copy.to : copy.from, wqe::kDataAt);
  }

  void lower(const source::Add& add) {
    work_.label = "add";
    work_.request = atomic(Opcode::kAdd, layout_->span_of({add.to}).address,
                           fill(add.addend, wqe::kOperandAt + sizeof(Word)));
  }

  void lower(const source::Reply& reply) {
    work_.label = "reply";
    work_.request.opcode = Opcode::kSend;
    for (const source::Range& part : reply.parts) append_data(part, wqe::kSendDataAt);
  }

  /// What to post in the field that ends at `end`: a constant, or zeros that an edit fills in.
  std::uint64_t fill(const source::Operand& operand, std::size_t end) {
    if (const auto* constant = std::get_if<Word>(&operand)) return *constant;
    const Span number = layout_->span_of(std::get<source::Field>(operand));
    reverse(number, work_.self + end, work_.where, edits_);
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
    const std::size_t at = first_at + work_.request.data.size() * wqe::kSegmentSize;
    const wqe::Remote place = locate(range, at + wqe::kDataAddressAt);
    const Word length = fill(range.length, at + wqe::kDataLengthAt + sizeof(std::uint32_t));
    work_.request.data.push_back({place.key, place.address, static_cast<std::uint32_t>(length)});
  }

  Layout* layout_;
  Work work_;
  std::vector<Move> edits_;
  bool is_guarded_ = false;
};

Work enable(Opcode opcode, std::size_t queue, std::string_view label, Layout& layout) {
  return {.request = {.opcode = opcode, .number = static_cast<std::uint32_t>(queue)},
          .label = label,
          .self = layout.new_request()};
}

/// Posts the RECV again, and clears the variables while no call is there.
void lower_entry(std::size_t receive_queue, Layout& layout, Lowered& out) {
  out.body.emplace_back(enable(Opcode::kEnableReceive, receive_queue, "take a call", layout));
  const Span zeros = layout.zeros();
  const Span variables = layout.variables();
  for (Address at = variables.address; at < variables.end(); at += zeros.size) {
    out.body.emplace_back(Move{at, {zeros.address, std::min(zeros.size, variables.end() - at)}});
  }
}

/// All tests come ahead of the arms, which may change what is compared. `decides` says that the
/// test also chooses between the block's jumps.
void lower_if(const Step& step, bool decides, Layout& layout, Lowered& out) {
  const Where where = step.statement->where;
  Equality test(std::get<source::If>(step.statement->action), where, layout, out);
  std::vector<Action> arms;
  for (const auto* statement : step.equal) arms.emplace_back(*statement, layout).guard(test, true);
  for (const auto* statement : step.different) {
    arms.emplace_back(*statement, layout).guard(test, false);
  }
  if (decides) {
    // Turned on, the first jump also grows to cover the second, which is then never run.
    Work& jump = out.jumps[0];
    const auto segments = static_cast<std::uint8_t>(wqe::segments_of(jump.request));
    test.guard(jump.self, wqe::head(Opcode::kEnable, 2 * wqe::kBlockSize / wqe::kSegmentSize),
               wqe::head(Opcode::kNop, segments));
    jump.is_off = true;
    jump.where = out.jumps[1].where = where;
  }
  for (const Action& action : arms) action.emit(out);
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
      Action(*step.statement, layout).emit(out);
    }
    requests += std::count_if(out.body.begin() + before, out.body.end(),
                              [](const auto& item) { return std::holds_alternative<Work>(item); });
    check_size(requests, options);  // early, since one wide comparison makes hundreds
  }
  return out;
}

}  // namespace farside::chain::compiler
