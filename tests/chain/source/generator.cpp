#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <utility>

#include "chain/source/script.hpp"

namespace farside::chain::script {
namespace {

/// The generator's random choices. It uses no standard distribution, since those differ by library.
class RandomChoices {
 public:
  explicit RandomChoices(std::uint64_t seed) : random_(seed) {}

  Word below(Word limit) { return random_() % limit; }
  bool one_in(Word times) { return below(times) == 0; }
  Word pick(std::initializer_list<Word> choices) { return choices.begin()[below(choices.size())]; }

  /// Few enough to be equal often, and close to carries.
  Word edge() {
    if (one_in(2)) return below(3);
    const Word power = Word{1} << pick({8, 16, 24, 32, 48, 56, 63});
    return pick({power, power - 1, power + 1, ~Word{0}, random_()});
  }

  Data noise(std::size_t size) {
    Data bytes(size);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random_());
    return bytes;
  }

 private:
  std::mt19937_64 random_;
};

// Every script starts with these stores. Any byte is a good pointer into the wide ones.
enum Known : std::size_t {
  kPointer,
  kCount,
  kInput,
  kKey,
  kTwin,
  kX,
  kY,
  kZ,
  kSmall,
  kWide,
  kText,
  kTable,
  kHeap,
  kAlias
};
constexpr std::size_t kSmallSize = 48;
constexpr std::size_t kWideSize = 320;
constexpr std::size_t kLongestKey = 40;
constexpr int kDeepest = 3;

Term number(Word value) { return {.number = value}; }
Term sum(Term left, Term right) {
  return {.kind = Term::Kind::kSum, .of = {std::move(left), std::move(right)}};
}
Term field(Term of, std::size_t offset, std::size_t width) {
  return {.kind = Term::Kind::kField, .number = offset, .width = width, .of = {std::move(of)}};
}
Term range(std::size_t store, Term offset, Term length) {
  return {.kind = Term::Kind::kBytes, .store = store, .of = {std::move(offset), std::move(length)}};
}

// Random numbers are drawn in separate statements or within braces, where C++ fixes their order.
class Generator : RandomChoices {
 public:
  explicit Generator(std::uint64_t seed)
      : RandomChoices(seed), key_(noise(1 + below(kLongestKey))) {}

  Script script() && {
    using enum Store::Kind;
    const std::size_t size = key_.size();
    script_.stores = {{kWordArgument, pick({8, 8, 2, 5})},
                      {kWordArgument, pick({1, 2, 4, 8})},
                      {kWordArgument, 8},
                      {kBytesArgument, size},
                      {kBytesArgument, size},
                      {kVariable, 8},
                      {kVariable, 8},
                      {kVariable, 8},
                      {kBuffer, kSmallSize},
                      {kBuffer, kWideSize},
                      {kConstant, size, near_key()},
                      {kMemory, kWideSize, {}, below(2)},
                      {kWritableMemory, kWideSize, {}, 1},
                      {kWritableMemory, kWideSize, {}, 1 + below(2)}};
    script_.body = block(2 + below(4), 0, false);
    if (!one_in(10)) {
      script_.body.push_back(
          {Step::Kind::kReply,
           {name(kX), name(kY), name(kZ), range(kSmall, number(0), number(kSmallSize)),
            range(kWide, number(0), number(kWideSize))}});
    }
    script_.grants = {memory(), memory(), memory()};
    script_.calls = {call(), call(), call()};
    return std::move(script_);
  }

 private:
  Data near_key() {
    Data key = key_;
    if (one_in(3)) key[below(key.size())] ^= std::byte{1} << below(8);
    return key;
  }

  static void append(Data& bytes, Word word, std::size_t width) {
    for (; width > 0; --width, word >>= 8) bytes.push_back(static_cast<std::byte>(word));
  }

  Data memory() {
    Data bytes = near_key();
    bytes.resize(kLongestKey);
    while (bytes.size() < kWideSize) append(bytes, edge(), 8);
    return bytes;
  }

  Data call() {
    const Word wild = pick(
        {kWideSize - 8, kWideSize - 7, kWideSize, 1 << 24, 0x80000001, Word{1} << 32, ~Word{0}});
    Data bytes;
    append(bytes, one_in(10) ? wild : pick({0, 0, 8, 3, 16, 255, 256}), size_of(kPointer));
    append(bytes, one_in(10) ? wild : below(20), size_of(kCount));
    append(bytes, edge(), 8);
    for (int key = 0; key < 2; ++key) std::ranges::copy(near_key(), std::back_inserter(bytes));
    return bytes;
  }

  [[nodiscard]] std::size_t size_of(std::size_t store) const { return script_.stores[store].size; }
  [[nodiscard]] Term name(std::size_t store) const {
    return {.kind = Term::Kind::kName, .width = size_of(store), .store = store};
  }
  Term declare(Store::Kind kind, std::size_t size) {
    script_.stores.push_back({kind, size});
    return name(script_.stores.size() - 1);
  }

  std::size_t writable() { return pick({kSmall, kWide, kHeap, kHeap, kAlias}); }
  std::size_t readable() { return one_in(3) ? pick({kTable, kTable, kKey, kText}) : writable(); }

  Term field_of(const Term& word) {
    const std::size_t width = 1 + below(word.width);
    return field(word, below(word.width - width + 1), width);
  }

  /// Mostly in range, and often the same as another.
  Term offset(std::size_t store, std::size_t length, int depth) {
    const std::size_t room = size_of(store) - length;
    if (depth == 0 || !one_in(room < 255 ? 8 : 2))
      return number(std::min<Word>(room, pick({0, 0, 8, below(48)})));
    if (one_in(3)) return field(value(depth - 1), 0, 1);
    return one_in(2) ? name(kPointer) : sum(name(kPointer), number(pick({1, 8, 16})));
  }

  Term word(std::size_t store, int depth) {
    const std::size_t width = std::min<Word>(size_of(store), one_in(2) ? 8 : 1 + below(8));
    return {.kind = Term::Kind::kWord,
            .width = width,
            .store = store,
            .of = {offset(store, width, depth)}};
  }

  Term slot() {
    const Term whole = one_in(2) ? name(pick({kX, kY, kZ})) : word(writable(), 2);
    return one_in(6) ? field_of(whole) : whole;
  }

  Term value(int depth) {
    switch (below(depth == 0 ? 4 : 9)) {
      case 0:
        return number(edge());
      case 1:
        return name(pick({kInput, kInput, kPointer, kCount}));
      case 2:
        return name(pick({kX, kY, kZ}));
      case 3:
        return name(extras_.empty() ? kInput : extras_[below(extras_.size())]);
      case 4:
        return {.kind = Term::Kind::kSum, .of = {value(depth - 1), value(depth - 1)}};
      case 5:
        return {.kind = Term::Kind::kMinus, .number = edge(), .of = {value(depth - 1)}};
      case 6:
        return field_of(value(depth - 1));
      default:
        return word(readable(), depth);
    }
  }

  Term bytes(std::size_t store, std::size_t length, bool may_vary) {
    return range(store, offset(store, length, 1),
                 may_vary && one_in(2) ? name(kCount) : number(length));
  }

  Step copy() {
    const std::size_t from = readable();
    const std::size_t to = writable();
    const std::size_t length = 1 + below(std::min(size_of(from), kLongestKey));
    Step step{Step::Kind::kCopy, {bytes(to, length, false), bytes(from, length, true)}};
    if (from == to) step.terms[0].of[0] = sum(name(kPointer), number(kLongestKey));
    return step;
  }

  Step test(Step::Kind kind) {
    if (!one_in(3)) return {kind, {value(1), value(1)}, one_in(2)};
    const auto key = [&] {
      return bytes(pick({kKey, kKey, kTwin, kTwin, kText, kTable, kHeap, kSmall}), key_.size(),
                   false);
    };
    return {kind, {key(), key()}, one_in(2)};
  }

  Step reply() {
    Step step{Step::Kind::kReply};
    for (Word parts = below(5); parts > 0; --parts) {
      const std::size_t store = readable();
      step.terms.push_back(
          one_in(2) ? value(1)
                    : bytes(store, 1 + below(std::min(size_of(store), kLongestKey)), true));
    }
    return step;
  }

  Step branch(int depth, bool is_in_loop) {
    Step step = test(Step::Kind::kIf);
    for (std::vector<Step>* arm : {&step.body, &step.otherwise}) {
      *arm = block(below(3), depth + 1, is_in_loop);
      if (is_in_loop && one_in(4)) {
        arm->push_back({Step::Kind::kBreak});
      } else if (one_in(10)) {
        arm->push_back(reply());
      }
    }
    return step;
  }

  /// An unbounded loop counts its laps, in a variable that nothing else sets, so that it ends.
  void loop(std::vector<Step>& steps, int depth) {
    Step step = one_in(2) ? test(Step::Kind::kLoop) : Step{Step::Kind::kLoop};
    step.unrolled = one_in(2) ? 0 : 1 + below(3);
    if (step.unrolled == 0) {
      const Term counter = declare(Store::Kind::kVariable, 8);
      extras_.push_back(counter.store);
      const Word start = edge() - 1;
      const std::vector<Term> at_end = {counter, number(start + below(5))};
      steps.push_back({Step::Kind::kSet, {counter, number(start)}});
      if (one_in(2)) {
        step = {Step::Kind::kLoop, at_end, false};
      } else {
        step.body.push_back({Step::Kind::kIf, at_end, true, 0, {{Step::Kind::kBreak}}});
      }
      step.body.push_back({Step::Kind::kAdd, {counter, number(1)}});
    }
    std::ranges::move(block(below(3), depth + 1, true), std::back_inserter(step.body));
    if (one_in(12)) step.body.push_back(one_in(2) ? reply() : Step{Step::Kind::kBreak});
    steps.push_back(std::move(step));
  }

  Step let() {
    const Term kept = value(2);
    const Term target = declare(Store::Kind::kKept, kept.width);
    extras_.push_back(target.store);
    return {Step::Kind::kLet, {target, kept}};
  }

  std::vector<Step> block(std::size_t length, int depth, bool is_in_loop) {
    std::vector<Step> steps;
    for (; length > 0; --length) {
      switch (below(depth == kDeepest ? 7 : 12)) {
        case 0:
          steps.push_back(let());
          break;
        case 1:
          steps.push_back(copy());
          break;
        case 2:
        case 3:
          steps.push_back({Step::Kind::kAdd, {slot(), value(1)}});
          break;
        case 7:
        case 8:
        case 9:
          steps.push_back(branch(depth, is_in_loop));
          break;
        case 10:
        case 11:
          loop(steps, depth);
          break;
        default:
          steps.push_back({Step::Kind::kSet, {slot(), value(2)}});
      }
    }
    return steps;
  }

  Data key_;
  Script script_;
  std::vector<std::size_t> extras_;  ///< Counters and kept values.
};

bool is_specified(const Script& script) {
  std::vector<Data> grants = script.grants;
  Coverage unused;
  return std::ranges::all_of(script.calls, [&](const Data& call) {
    return interpret(script, call, grants, unused).is_specified;
  });
}

}  // namespace

Script generate(std::uint64_t seed) {
  for (;; seed += Word{1} << 32) {
    if (Script script = Generator(seed).script(); is_specified(script)) return script;
  }
}

}  // namespace farside::chain::script
