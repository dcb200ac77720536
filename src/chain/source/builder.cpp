#include "farside/chain/builder.hpp"

#include <fmt/format.h>

#include <utility>

#include "chain/source/flatten.hpp"
#include "chain/source/tree_builder.hpp"

namespace farside::chain {
namespace {

using source::Draft;
using source::Flattener;

const source::Expression& own(const Draft& draft, const source::Handle& expression) {
  draft.check_owner(expression);
  return *expression;
}

source::If compare(Draft& draft, const Condition& condition) {
  return Flattener(draft).compare(own(draft, condition.left), own(draft, condition.right));
}

/// `body`, behind a test that leaves the loop.
Builder::Body guarded(Draft& draft, const Condition& condition, const Builder::Body& body) {
  return [&] {
    source::If test = compare(draft, condition);
    (condition.wants_equal ? test.different : test.equal) =
        draft.arm([&] { draft.emit(source::Break{}); });
    draft.emit(std::move(test));
    if (body) body();
  };
}

}  // namespace

Builder::Builder(BuilderOptions options) : draft_(std::make_unique<Draft>(options)) {}
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;
Builder::~Builder() = default;

Value Builder::argument(std::string_view name, std::size_t width) {
  return Value(draft_->declare_word_argument(name, width));
}

Bytes Builder::bytes_argument(std::string_view name, std::size_t size) {
  return Bytes(draft_->declare(source::Storage::Kind::kArgument, name, size));
}

Slot Builder::variable(std::string_view name) { return buffer(name, sizeof(Word)).word(); }

Slot Builder::variable(std::string_view name, const Value& initial, Where where) {
  const Slot slot = variable(name);
  set(slot, initial, where);
  return slot;
}

Bytes Builder::buffer(std::string_view name, std::size_t size) {
  return Bytes(draft_->declare(source::Storage::Kind::kVariable, name, size));
}

Value Builder::let(const Value& value, Where where) {
  // A variable, and no temporary: a call may skip this statement and still read the result.
  const std::size_t width = *own(*draft_, value.expression()).width();
  const Slot kept(draft_->handle(draft_->hidden(source::Storage::Kind::kVariable, width)));
  set(kept, value, where);
  return Value(kept.expression());
}

Bytes Builder::constant(std::span<const std::byte> bytes) {
  return Bytes(draft_->handle(draft_->constant({bytes.begin(), bytes.end()})));
}

Bytes Builder::constant(std::string_view text) { return constant(std::as_bytes(std::span(text))); }

Memory Builder::memory(std::string_view name) {
  return Memory(draft_->declare(source::Storage::Kind::kReadOnlyMemory, name, 0));
}

Memory Builder::writable_memory(std::string_view name) {
  return Memory(draft_->declare(source::Storage::Kind::kWritableMemory, name, 0));
}

void Builder::set(const Slot& slot, const Value& value, Where where) {
  draft_->statement(where, [&] {
    Flattener(*draft_).assign(own(*draft_, slot.expression()), own(*draft_, value.expression()));
  });
}

void Builder::add(const Slot& slot, const Value& value, Where where) {
  set(slot, slot + value, where);
}

void Builder::copy(const Bytes& to, const Bytes& from, Where where) {
  draft_->statement(where, [&] {
    Flattener(*draft_).copy(own(*draft_, to.expression()), own(*draft_, from.expression()));
  });
}

void Builder::if_then(const Condition& condition, const Body& then, Where where) {
  if_else(condition, then, {}, where);
}

void Builder::if_else(const Condition& condition, const Body& then, const Body& otherwise,
                      Where where) {
  draft_->statement(where, [&] {
    source::If branch = compare(*draft_, condition);
    branch.equal = draft_->arm(then);
    branch.different = draft_->arm(otherwise);
    if (!condition.wants_equal) std::swap(branch.equal, branch.different);
    draft_->emit(std::move(branch));
  });
}

void Builder::loop(const Body& body, Where where) {
  draft_->statement(where, [&] { draft_->emit(source::Loop{0, draft_->laps(0, body)}); });
}

void Builder::loop_while(const Condition& condition, const Body& body, Where where) {
  loop(guarded(*draft_, condition, body), where);
}

void Builder::unrolled(std::size_t laps, const Body& body, Where where) {
  draft_->statement(where, [&] {
    if (laps == 0) draft_->fail("an unrolled loop has at least 1 lap");
    draft_->emit(source::Loop{laps, draft_->laps(laps, body)});
  });
}

void Builder::unrolled_while(std::size_t laps, const Condition& condition, const Body& body,
                             Where where) {
  unrolled(laps, guarded(*draft_, condition, body), where);
}

void Builder::break_loop(Where where) {
  draft_->statement(where, [&] {
    if (!draft_->is_in_loop()) draft_->fail("a break is outside any loop");
    draft_->emit(source::Break{});
  });
}

void Builder::reply(const std::vector<Part>& parts, Where where) {
  draft_->statement(where, [&] {
    if (parts.size() > kMaxReplyParts) {
      draft_->fail(
          fmt::format("a reply has at most {} parts, not {}", kMaxReplyParts, parts.size()));
    }
    source::Reply reply;
    reply.parts.reserve(parts.size());
    std::size_t bytes = 0;
    bool has_more = false;
    for (const Part& part : parts) {
      const source::Expression& expression = own(*draft_, part.expression);
      reply.parts.push_back(Flattener(*draft_).locate(expression));
      bytes += expression.width().value_or(0);
      has_more = has_more || !expression.width();
    }
    draft_->expect_reply(bytes, has_more);
    draft_->emit(std::move(reply));
  });
}

std::vector<std::byte> Builder::pack(const std::vector<Argument>& arguments) const {
  return draft_->pack(arguments);
}

source::Tree Builder::tree() const { return draft_->tree(); }

}  // namespace farside::chain
