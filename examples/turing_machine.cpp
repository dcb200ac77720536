// Compiles a Turing machine to one recycled chain of work requests, and runs it on the software
// NIC.
//
//   turing_machine 1RB1LB_1LA1RH          prints steps=6 ones=4
//   turing_machine MACHINE REQUESTS       with another step budget
//
// Underscores separate the states A, B, and so on. A state has a rule for each symbol: what to
// write, where to move, and the next state. A next state that is not defined halts, and `---` is
// read as a rule that writes 1 and halts. `ones` counts the cells that are not blank. The host
// makes one call.

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <farside/chain.hpp>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace {

namespace chain = farside::chain;
using farside::UsageError;
using farside::Word;

constexpr std::size_t kCells = 1 << 16;
constexpr Word kDefaultBudget = 100'000'000;

struct Rule {
  Word symbol = 0;
  bool moves_right = true;
  Word next = 0;
};
using State = std::vector<Rule>;  // One rule for each symbol.
using Machine = std::vector<State>;

constexpr Word kMostStates = 26;
constexpr std::size_t kMostSymbols = 10;

Rule parse_rule(std::string_view text, std::size_t symbols) {
  if (text == "---") return {1, true, kMostStates};
  const std::string rule = "the rule '" + std::string(text) + "' must ";
  const auto symbol = static_cast<Word>(text[0] - '0');
  const auto next = static_cast<Word>(text[2] - 'A');
  if (symbol >= symbols)
    throw UsageError(rule + "write a symbol from 0 to " + std::to_string(symbols - 1));
  if (text[1] != 'L' && text[1] != 'R') throw UsageError(rule + "move L or R");
  if (next >= kMostStates) throw UsageError(rule + "name a state from A to Z");
  return {symbol, text[1] == 'R', next};
}

Machine parse(std::string_view text) {
  const std::size_t width = std::min(text.find('_'), text.size());
  const std::size_t symbols = width / 3;
  if (width % 3 != 0 || symbols < 2 || symbols > kMostSymbols) {
    throw UsageError("a state must have 2 to 10 rules of 3 characters, like 1RB1LB");
  }
  Machine machine;
  for (std::size_t start = 0; start <= text.size(); start += width + 1) {
    const std::string_view state = text.substr(start, text.find('_', start) - start);
    if (state.size() != width) {
      throw UsageError("the state '" + std::string(state) + "' must be as long as the first");
    }
    if (machine.size() == kMostStates) throw UsageError("a machine has at most 26 states");
    State& rules = machine.emplace_back(symbols);
    for (std::size_t symbol = 0; symbol < symbols; ++symbol) {
      rules[symbol] = parse_rule(state.substr(3 * symbol, 3), symbols);
    }
  }
  return machine;
}

Word parse_budget(std::string_view text) {
  Word budget = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), budget);
  if (error != std::errc() || end != text.data() + text.size() || budget == 0) {
    throw UsageError("the budget must be a positive number of requests");
  }
  return budget;
}

/// A rule as the chain reads it. A state is the offset of its first row.
struct Row {
  Word symbol;  ///< Times sizeof(Row), as on the tape: a state plus a cell points at a rule.
  Word move;    ///< 1 or -1.
  Word next;
};
static_assert(kMostSymbols * sizeof(Row) < 256, "a cell is a byte");
constexpr Word kHalt = ~Word{0};

std::vector<Row> tabulate(const Machine& machine) {
  std::vector<Row> rows;
  for (const State& state : machine) {
    for (const Rule& rule : state) {
      const Word next = rule.next < machine.size() ? rule.next * state.size() * sizeof(Row) : kHalt;
      rows.push_back({rule.symbol * sizeof(Row), rule.moves_right ? Word{1} : ~Word{0}, next});
    }
  }
  return rows;
}

/// The rules become a constant of the chain. It replies with the number of steps.
chain::Program compile(const Machine& machine) {
  const std::vector<Row> rows = tabulate(machine);
  chain::Builder b;
  const chain::Bytes rules = b.constant(std::as_bytes(std::span(rows)));
  const chain::Memory tape = b.writable_memory("tape");
  const chain::Slot head = b.variable("head", kCells / 2);
  const chain::Slot state = b.variable("state");
  const chain::Slot steps = b.variable("steps");
  const chain::Bytes rule = b.buffer("rule", sizeof(Row));

  b.loop_while(state != kHalt, [&] {
    b.copy(rule, rules.bytes(state + tape.byte(head), sizeof(Row)));
    b.set(tape.byte(head), rule.word(offsetof(Row, symbol)));
    b.add(head, rule.word(offsetof(Row, move)));
    b.set(state, rule.word(offsetof(Row, next)));
    b.add(steps, 1);
  });
  b.reply({steps});
  return chain::compile(b);
}

void run(const Machine& machine, Word budget) {
  std::vector<std::uint8_t> tape(kCells);
  chain::Runner runner(compile(machine), {{"tape", std::span(tape)}}, {.step_budget = budget});
  const Word steps = chain::word_of(runner.call());
  std::cout << "steps=" << steps << " ones=" << kCells - std::ranges::count(tape, 0) << '\n';
}

std::string explain(const chain::CallError& error, Word budget) {
  switch (error.kind()) {
    case chain::CallError::Kind::kAccessDenied:
      return "the machine ran off its tape of " + std::to_string(kCells) + " cells";
    case chain::CallError::Kind::kStepBudget:
      return "the machine did not halt within its step budget of " + std::to_string(budget) +
             " requests; a second argument sets another";
    default:
      return error.what();
  }
}

}  // namespace

int main(int argc, char** argv) {
  Word budget = kDefaultBudget;
  try {
    if (argc < 2 || argc > 3) throw UsageError("usage: turing_machine 1RB1LB_1LA1RH [REQUESTS]");
    if (argc == 3) budget = parse_budget(argv[2]);
    run(parse(argv[1]), budget);
    return 0;
  } catch (const chain::CallError& error) {
    std::cerr << "turing_machine: " << explain(error, budget) << '\n';
    return 1;
  } catch (const UsageError& error) {
    std::cerr << "turing_machine: " << error.what() << '\n';
    return 2;
  }
}
