#include "farside/chain/builder.hpp"

#include <fmt/format.h>

#include <utility>

#include "chain/source/flatten.hpp"
#include "chain/source/tree_builder.hpp"

namespace farside::chain {
namespace {

using source::Flattener;
using source::TreeBuilder;

const source::Expression& own(const TreeBuilder& tree, const source::Handle& expression) {
  tree.check_owner(expression);
  return *expression;
}

source::If compare(TreeBuilder& tree, const Condition& condition) {
  return Flattener(tree).compare(own(tree, condition.left), own(tree, condition.right));
}

/// `body`, behind a test that leaves the loop.
Builder::Body guarded(TreeBuilder& tree, const Condition& condition, const Builder::Body& body) {
  return [&] {
    source::If test = compare(tree, condition);
    (condition.wants_equal ? test.different : test.equal) =
        tree.arm([&] { tree.emit(source::Break{}); });
    tree.emit(std::move(test));
    if (body) body();
  };
}

}  // namespace

Builder::Builder(BuilderOptions options) : tree_(std::make_unique<TreeBuilder>(options)) {}
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;
Builder::~Builder() = default;

Value Builder::argument(std::string_view name, std::size_t width) {
  return Value(tree_->declare_word_argument(name, width));
}

Bytes Builder::bytes_argument(std::string_view name, std::size_t size) {
  return Bytes(tree_->declare(source::Storage::Kind::kArgument, name, size));
}

Slot Builder::variable(std::string_view name) { return buffer(name, sizeof(Word)).word(); }

Slot Builder::variable(std::string_view name, const Value& initial, Where where) {
  const Slot slot = variable(name);
  set(slot, initial, where);
  return slot;
}

Bytes Builder::buffer(std::string_view name, std::size_t size) {
  return Bytes(tree_->declare(source::Storage::Kind::kVariable, name, size));
}

Value Builder::let(const Value& value, Where where) {
  // A temporary is never cleared, and a call may skip this statement and still read the result.
  const std::size_t width = *own(*tree_, value.expression()).width();
  const Slot kept(tree_->handle(tree_->hidden(source::Storage::Kind::kVariable, width)));
  set(kept, value, where);
  return Value(kept.expression());
}

Bytes Builder::constant(std::span<const std::byte> bytes) {
  return Bytes(tree_->handle(tree_->constant({bytes.begin(), bytes.end()})));
}

Bytes Builder::constant(std::string_view text) { return constant(std::as_bytes(std::span(text))); }

Memory Builder::memory(std::string_view name) {
  return Memory(tree_->declare(source::Storage::Kind::kReadOnlyMemory, name, 0));
}

Memory Builder::writable_memory(std::string_view name) {
  return Memory(tree_->declare(source::Storage::Kind::kWritableMemory, name, 0));
}

void Builder::set(const Slot& slot, const Value& value, Where where) {
  tree_->statement(where, [&] {
    Flattener(*tree_).assign(own(*tree_, slot.expression()), own(*tree_, value.expression()));
  });
}

void Builder::add(const Slot& slot, const Value& value, Where where) {
  set(slot, slot + value, where);
}

void Builder::copy(const Bytes& to, const Bytes& from, Where where) {
  tree_->statement(where, [&] {
    Flattener(*tree_).copy(own(*tree_, to.expression()), own(*tree_, from.expression()));
  });
}

void Builder::if_then(const Condition& condition, const Body& then, Where where) {
  if_else(condition, then, {}, where);
}

void Builder::if_else(const Condition& condition, const Body& then, const Body& otherwise,
                      Where where) {
  tree_->statement(where, [&] {
    source::If branch = compare(*tree_, condition);
    branch.equal = tree_->arm(then);
    branch.different = tree_->arm(otherwise);
    if (!condition.wants_equal) std::swap(branch.equal, branch.different);
    tree_->emit(std::move(branch));
  });
}

void Builder::loop(const Body& body, Where where) {
  tree_->statement(where, [&] { tree_->emit(source::Loop{0, tree_->laps(0, body)}); });
}

void Builder::loop_while(const Condition& condition, const Body& body, Where where) {
  loop(guarded(*tree_, condition, body), where);
}

void Builder::unrolled(std::size_t laps, const Body& body, Where where) {
  tree_->statement(where, [&] {
    if (laps == 0) tree_->fail("an unrolled loop has at least 1 lap");
    tree_->emit(source::Loop{laps, tree_->laps(laps, body)});
  });
}

void Builder::unrolled_while(std::size_t laps, const Condition& condition, const Body& body,
                             Where where) {
  unrolled(laps, guarded(*tree_, condition, body), where);
}

void Builder::break_loop(Where where) {
  tree_->statement(where, [&] {
    if (!tree_->is_in_loop()) tree_->fail("a break is outside any loop");
    tree_->emit(source::Break{});
  });
}

void Builder::reply(const std::vector<Part>& parts, Where where) {
  tree_->statement(where, [&] {
    if (parts.size() > kMaxReplyParts) {
      tree_->fail(
          fmt::format("a reply has at most {} parts, not {}", kMaxReplyParts, parts.size()));
    }
    source::Reply reply;
    reply.parts.reserve(parts.size());
    std::size_t bytes = 0;
    bool has_more = false;
    for (const Part& part : parts) {
      const source::Expression& expression = own(*tree_, part.expression);
      reply.parts.push_back(Flattener(*tree_).locate(expression));
      bytes += expression.width().value_or(0);
      has_more = has_more || !expression.width();
    }
    tree_->expect_reply(bytes, has_more);
    tree_->emit(std::move(reply));
  });
}

std::vector<std::byte> Builder::pack(const std::vector<Argument>& arguments) const {
  return tree_->pack(arguments);
}

source::Tree Builder::tree() const { return tree_->tree(); }

}  // namespace farside::chain
