#include "chain/source/tree_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <utility>

#include "chain/source/expression.hpp"
#include "farside/error.hpp"

namespace farside::chain::source {
namespace {

std::uint64_t next_builder() {
  static std::atomic<std::uint64_t> count{0};
  return ++count;
}

bool has_ended(const Block& block) {
  return !block.empty() && (std::holds_alternative<Break>(block.back().action) ||
                            std::holds_alternative<Reply>(block.back().action));
}

std::vector<std::byte> packed(const Argument& argument, const Storage& storage, bool is_word) {
  const auto refuse = [&](std::string_view cause) {
    return UsageError(fmt::format("the argument '{}' {}", storage.name, cause));
  };
  if (const Word* number = std::get_if<Word>(&argument.content)) {
    if (!is_word) throw refuse("takes bytes, not a number");
    if (!fits(*number, storage.size)) {
      throw refuse(fmt::format("has {} bytes, too few for {}", storage.size, *number));
    }
    return bytes_of(*number, storage.size);
  }
  if (is_word) throw refuse("takes a number, not bytes");
  const auto given = std::get<std::span<const std::byte>>(argument.content);
  if (given.size() > storage.size) {
    throw refuse(fmt::format("has {} bytes, not {}", storage.size, given.size()));
  }
  std::vector<std::byte> bytes(storage.size);
  std::ranges::copy(given, bytes.begin());
  return bytes;
}

}  // namespace

std::vector<std::byte> bytes_of(Word number, std::size_t width) {
  std::vector<std::byte> bytes(width);
  for (std::byte& byte : bytes) {
    byte = static_cast<std::byte>(number);
    number >>= 8;
  }
  return bytes;
}

TreeBuilder::TreeBuilder(const BuilderOptions& options) : options_(options), id_(next_builder()) {
  if (options.max_reply > kMaxLength) {
    throw UsageError(fmt::format("max_reply is at most {}, not {}", kMaxLength, options.max_reply));
  }
}

Field TreeBuilder::add(Storage storage) {
  const std::size_t size = storage.size;
  if (storage.is_memory()) {
    if (memories_ == kMaxMemories)
      fail(fmt::format("a chain has at most {} memories", kMaxMemories));
    ++memories_;
  } else if (size == 0 || size > kMaxLength) {
    fail(fmt::format("an argument, a buffer or a constant has 1 to {} bytes, not {}", kMaxLength,
                     size));
  } else if (storage.kind == Storage::Kind::kArgument) {
    if (call_size_ + size > kMaxCall) fail(fmt::format("a call has at most {} bytes", kMaxCall));
    call_size_ += size;
    parameters_.push_back({.storage = storages_.size()});
  } else {
    if (private_bytes_ + size > kMaxPrivateBytes) {
      fail(fmt::format("variables, buffers and constants have at most {} bytes", kMaxPrivateBytes));
    }
    private_bytes_ += size;
  }
  storages_.push_back(std::move(storage));
  return {storages_.size() - 1, 0, size};
}

Handle TreeBuilder::declare(Storage::Kind kind, std::string_view name, std::size_t size) {
  if (name.empty()) fail("a name is empty");
  if (names_.contains(name)) fail(fmt::format("the name '{}' is declared twice", name));
  const Field all = add({kind, std::string(name), size, {}});
  names_.emplace(name);
  return handle(all);
}

Handle TreeBuilder::declare_word_argument(std::string_view name, std::size_t width) {
  check_word_width(width);
  Handle argument = declare(Storage::Kind::kArgument, name, width);
  parameters_.back().is_word = true;
  return argument;
}

Field TreeBuilder::hidden(Storage::Kind kind, std::size_t size) {
  return add({kind, {}, size, {}});
}

Field TreeBuilder::constant(std::vector<std::byte> bytes) {
  if (const auto known = constants_.find(bytes); known != constants_.end()) return known->second;
  const Field all = add({Storage::Kind::kConstant, {}, bytes.size(), bytes});
  constants_.emplace(std::move(bytes), all);
  return all;
}

Handle TreeBuilder::handle(const Field& all) const { return whole(id_, all.storage, all.width); }

Block TreeBuilder::collect(const Scope& scope, const Builder::Body& body) {
  Block outer = std::exchange(block_, {});
  const Scope outer_scope = std::exchange(scope_, scope);
  const std::size_t statements = statements_;
  const auto leave = [&] {
    scope_ = outer_scope;
    return std::exchange(block_, std::move(outer));
  };
  try {
    if (scope.depth > kMaxNesting) {
      fail(fmt::format("branches and loops nest at most {} deep", kMaxNesting));
    }
    if (body) body();
  } catch (...) {
    statements_ = statements;
    leave();
    throw;
  }
  return leave();
}

void TreeBuilder::statement(Where where, const Builder::Body& emit_all) {
  Scope scope = scope_;
  scope.where = where;
  const bool is_out_of_reach = has_ended(block_);
  Block emitted = collect(scope, [&] {
    if (is_out_of_reach) fail("nothing may follow a break or a reply in its block");
    emit_all();
  });
  std::ranges::move(emitted, std::back_inserter(block_));
}

void TreeBuilder::emit(decltype(Statement::action) action) {
  statements_ += scope_.copies;
  if (statements_ > kMaxStatements) {
    fail(fmt::format("a chain has at most {} statements, once unrolled", kMaxStatements));
  }
  block_.push_back({std::move(action), scope_.where});
}

Block TreeBuilder::arm(const Builder::Body& body) {
  return collect({scope_.where, scope_.depth + 1, scope_.copies, scope_.is_in_loop}, body);
}

Block TreeBuilder::laps(std::size_t unrolled, const Builder::Body& body) {
  if (unrolled > kMaxStatements / scope_.copies) {
    fail(fmt::format("loops are unrolled to at most {} laps in all", kMaxStatements));
  }
  const std::size_t copies = scope_.copies * std::max<std::size_t>(unrolled, 1);
  return collect({scope_.where, scope_.depth + 1, copies, true}, body);
}

void TreeBuilder::expect_reply(std::size_t bytes, bool has_more) {
  if (bytes > kMaxLength) fail(fmt::format("a reply has at most {} bytes", kMaxLength));
  max_reply_ = std::max({max_reply_, bytes, has_more ? options_.max_reply : 0});
}

void TreeBuilder::fail(std::string_view cause) const {
  if (scope_.where.line() == 0) throw UsageError(std::string(cause));
  throw UsageError(fmt::format("{}:{}: {}", scope_.where.file_name(), scope_.where.line(), cause));
}

void TreeBuilder::check_owner(const Handle& expression) const {
  if (expression == nullptr) fail("a value is empty, or was moved from");
  if (expression->builder != 0 && expression->builder != id_) {
    fail("a value belongs to another builder");
  }
}

std::vector<std::byte> TreeBuilder::pack(const std::vector<Argument>& arguments) const {
  if (arguments.size() != parameters_.size()) {
    throw UsageError(
        fmt::format("the chain takes {} arguments, not {}", parameters_.size(), arguments.size()));
  }
  std::vector<std::byte> call;
  call.reserve(call_size_);
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const auto [id, is_word] = parameters_[index];
    std::ranges::copy(packed(arguments[index], storages_[id], is_word), std::back_inserter(call));
  }
  return call;
}

Tree TreeBuilder::tree() const {
  if (scope_.depth != 0) fail("a chain cannot be compiled from inside one of its blocks");
  Tree tree{storages_, block_, call_size_, max_reply_};
  if (!has_ended(tree.body)) tree.body.push_back({Reply{}, Where()});
  return tree;
}

}  // namespace farside::chain::source
