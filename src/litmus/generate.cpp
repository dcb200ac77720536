#include "litmus/generate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <random>

#include "farside/error.hpp"

namespace farside::litmus {
namespace {

using model::Expression;
using model::kNone;
using model::Location;
using model::Statement;
using Is = Statement::Kind;
using TermKind = Expression::Term::Kind;

/// The kinds of statement to draw from, each with its weight.
constexpr std::array<std::pair<Is, std::uint32_t>, 20> kWeights = {{
    {Is::kSet, 1},         {Is::kLoad, 4},     {Is::kStore, 4},       {Is::kCopy, 1},
    {Is::kCompareSwap, 1}, {Is::kExchange, 1}, {Is::kMemoryFence, 1}, {Is::kPut, 3},
    {Is::kPutValue, 2},    {Is::kGet, 3},      {Is::kRemoteAdd, 1},   {Is::kRemoteCompareSwap, 1},
    {Is::kPoll, 3},        {Is::kWait, 4},     {Is::kRemoteFence, 2}, {Is::kGlobalFence, 1},
    {Is::kIf, 2},          {Is::kAssume, 1},   {Is::kAwaitLocal, 1},  {Is::kAwaitRemote, 1},
}};

constexpr std::array kComparisons = {TermKind::kEqual,   TermKind::kNotEqual,
                                     TermKind::kLess,    TermKind::kLessOrEqual,
                                     TermKind::kGreater, TermKind::kGreaterOrEqual};

/// Builds one random test. So that a seed gives the same test with every compiler, no expression
/// here may draw two random numbers in an unspecified order.
class Generator {
 public:
  Generator(std::uint64_t seed, GeneratorOptions options) : random_(seed), options_(options) {
    test_.name = fmt::format("generated-{}", seed);
    for (const auto& [kind, weight] : kWeights) kinds_.insert(kinds_.end(), weight, kind);
  }

  Test run() && {
    const std::uint32_t threads =
        std::min(2 + below(options_.size < 6 ? 1 : 2 + options_.size / 12), options_.size);
    const std::uint32_t nodes = std::min(1 + (below(8) + 5) / 6, threads);
    add_locations(nodes);
    for (std::uint32_t id = 0, left = options_.size; id < threads; ++id) {
      const std::uint32_t others = threads - id - 1;
      const std::uint32_t share = others == 0 ? left : left / (others + 1) + below(3) - 1;
      const std::uint32_t length = std::clamp(share, 1U, left - others);
      add_thread(static_cast<Rank>(id < nodes ? id : below(nodes)), length);
      left -= length;
    }
    add_condition();
    return std::move(test_);
  }

 private:
  /// The standard fixes mt19937_64's output, but not that of its distributions.
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
  bool one_in(std::uint32_t chances) { return below(chances) == 0; }
  auto pick(const auto& list) { return list[below(list.size())]; }

  model::Script::Thread& thread() { return test_.script.threads.back(); }
  Rank home(Location location) { return test_.script.variables[location].home; }

  void add_locations(std::uint32_t nodes) {
    const std::uint32_t count = std::max(nodes, 2U) + below(2 + options_.size / 10);
    for (Location location = 0; location < count; ++location) {
      test_.script.variables.push_back(
          {static_cast<Rank>(location % nodes), one_in(4) ? new_value() : 0});
      test_.location_names.emplace_back(1, static_cast<char>('a' + location));
    }
  }

  void add_thread(Rank node, std::uint32_t length) {
    test_.script.threads.push_back({node, {}, {}});
    test_.register_names.emplace_back();
    unpolled_.clear();
    peers_.clear();
    tags_.clear();
    add_block(length, 0);
  }

  void add_block(std::uint32_t length, int depth) {
    while (length > 0) {
      const Is kind = pick(kinds_);
      if (!is_possible(kind) || (kind == Is::kIf && depth == 2)) continue;
      if (kind == Is::kIf) {
        const std::uint32_t inside = 1 + below(std::min(length, 3U));
        add_branches(inside, depth + 1);
        length -= inside;
      } else {
        add_statement(kind, depth > 0);
        --length;
      }
    }
  }

  void add_branches(std::uint32_t length, int depth) {
    const std::uint32_t otherwise = below(length);
    thread().statements.push_back({.kind = Is::kIf, .value = test_of_register()});
    add_block(length - otherwise, depth);
    if (otherwise > 0) thread().statements.push_back({.kind = Is::kElse});
    add_block(otherwise, depth);
    thread().statements.push_back({.kind = Is::kEndIf});
  }

  bool is_possible(Is kind) {
    if (kind == Is::kPoll) return options_.polls && !unpolled_.empty();
    if (kind == Is::kWait) return !tags_.empty();
    if (kind == Is::kRemoteFence || kind == Is::kGlobalFence) return !peers_.empty();
    if (kind == Is::kSet || kind == Is::kIf || kind == Is::kAssume)
      return !thread().registers.empty();
    return true;
  }

  void add_statement(Is kind, bool in_branch) {
    Statement statement{.kind = kind};
    const auto is = [kind](auto... kinds) { return ((kind == kinds) || ...); };
    const bool is_posted = statement.is_posted();

    if ((is_posted && !is(Is::kPutValue)) || is(Is::kAwaitLocal) ||
        (kind >= Is::kLoad && kind <= Is::kExchange)) {
      statement.local = local();
    }
    if (is(Is::kCopy)) statement.source = local();
    if (is_posted || is(Is::kAwaitRemote)) statement.remote = remote();
    if (is(Is::kSet, Is::kStore, Is::kCompareSwap, Is::kExchange, Is::kPutValue, Is::kRemoteAdd,
           Is::kRemoteCompareSwap)) {
      statement.value = operand();
    }
    if (is(Is::kCompareSwap, Is::kRemoteCompareSwap)) statement.expected = number(old_value());
    if (is(Is::kSet, Is::kLoad, Is::kCompareSwap, Is::kExchange)) statement.target = new_register();
    if (is(Is::kAssume)) statement.value = test_of_register();
    if (is(Is::kAwaitLocal, Is::kAwaitRemote)) {
      statement.comparison = one_in(2) ? TermKind::kNotEqual : pick(kComparisons);
      statement.value = number(old_value());
    }
    if (is(Is::kRemoteFence, Is::kGlobalFence)) statement.peer = pick(peers_);
    if (is(Is::kWait)) statement.tag = pick(tags_);
    if (is_posted && one_in(2)) statement.tag = tags_.emplace_back(tag());
    if (is(Is::kPoll)) {
      const auto polled = unpolled_.begin() + below(unpolled_.size());
      statement.peer = *polled;
      unpolled_.erase(polled);
    } else if (!in_branch && (statement.remote != kNone || is(Is::kGlobalFence))) {
      unpolled_.push_back(test_.script.peer_of(statement));
    }
    thread().statements.push_back(std::move(statement));
  }

  Location local() {
    for (;;) {
      const Location location = below(test_.script.variables.size());
      if (home(location) == thread().node) return location;
    }
  }

  /// A location on the thread's own node is half as likely as any other.
  Location remote() {
    for (;;) {
      const Location location = below(test_.script.variables.size());
      if (home(location) == thread().node && one_in(2)) continue;
      peers_.push_back(home(location));
      return location;
    }
  }

  std::uint32_t tag() {
    const std::uint32_t id = below(std::min<std::size_t>(test_.tag_names.size() + 1, 2));
    if (id == test_.tag_names.size()) test_.tag_names.push_back(fmt::format("d{}", id));
    return id;
  }

  model::Register new_register() {
    std::vector<std::string>& names = test_.register_names.back();
    if (names.size() == 10) return below(names.size());  // so that names sort as numbers do
    names.push_back(fmt::format("r{}", names.size()));
    thread().registers.push_back(0);
    return static_cast<model::Register>(names.size() - 1);
  }

  /// Values differ, so that a final state shows which write was read.
  Word new_value() { return ++last_value_; }
  Word old_value() { return one_in(2) ? 0 : below(last_value_ + 2); }

  static Expression number(Word value) { return {{{TermKind::kNumber, value}}}; }

  Expression with_register(Word value, TermKind operation) {
    return {{{TermKind::kRegister, below(thread().registers.size())},
             {TermKind::kNumber, value},
             {operation}}};
  }

  Expression operand() {
    const Word value = new_value();
    if (thread().registers.empty() || !one_in(4)) return number(value);
    return with_register(value, one_in(4) ? TermKind::kSubtract : TermKind::kAdd);
  }

  Expression test_of_register() {
    const Word value = old_value();
    return with_register(value, one_in(2) ? TermKind::kEqual : pick(kComparisons));
  }

  /// Shows everything, and asks about two items.
  void add_condition() {
    for (model::ThreadId id = 0; id < test_.register_names.size(); ++id) {
      for (std::uint32_t index = 0; index < test_.register_names[id].size(); ++index) {
        test_.shown.push_back({id, index});
      }
    }
    for (Location location = 0; location < test_.location_names.size(); ++location) {
      test_.shown.push_back({kNone, location});
    }
    const std::size_t items = test_.shown.size();
    const std::size_t first = below(items - 1);
    const std::size_t second = first + 1 + below(items - first - 1);
    test_.condition.kind = Proposition::Kind::kAnd;
    for (const std::size_t index : {first, second}) {
      const Item item = test_.shown[index];
      test_.condition.operands.push_back({Proposition::Kind::kEquals, item, likely_value(item)});
    }
  }

  /// The first value of the location that the item is or loads, or a number written there.
  Word likely_value(Item item) {
    Location location = item.index;
    if (item.thread != kNone) {
      const std::vector<Statement>& statements = test_.script.threads[item.thread].statements;
      location = std::ranges::find(statements, item.index, &Statement::target)->local;
      if (location == kNone) return old_value();
    }
    std::vector<Word> values = {test_.script.variables[location].initial};
    for (const model::Script::Thread& writer : test_.script.threads) {
      for (const Statement& statement : writer.statements) {
        const Location written = statement.remote != kNone ? statement.remote : statement.local;
        if (written == location && statement.kind < Is::kIf && statement.value.terms.size() == 1) {
          values.push_back(statement.value.terms.front().value);
        }
      }
    }
    return pick(values);
  }

  std::mt19937_64 random_;
  GeneratorOptions options_;
  std::vector<Is> kinds_;  ///< Each as many times as its weight.
  Test test_;
  Word last_value_ = 0;

  // Of the thread that is being generated.
  std::vector<Rank> unpolled_;  ///< The target of each unpolled operation outside a branch.
  std::vector<Rank> peers_;
  std::vector<std::uint32_t> tags_;
};

}  // namespace

Test generate(std::uint64_t seed, GeneratorOptions options) {
  if (options.size < GeneratorOptions::kMinSize || options.size > GeneratorOptions::kMaxSize) {
    throw Error(fmt::format("a generated test has {} to {} statements, not {}",
                            GeneratorOptions::kMinSize, GeneratorOptions::kMaxSize, options.size));
  }
  return Generator(seed, options).run();
}

}  // namespace farside::litmus
