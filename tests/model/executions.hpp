#pragma once

// Executions in a form that any engine can give, so that they can be compared.

#include <cstdint>
#include <map>
#include <set>

#include "explore/search.hpp"

namespace farside::test {

/// An event by its thread, its instruction's place in the thread, and its own in the instruction.
/// In decimal it reads TTIIEE.
using Name = std::uint32_t;

constexpr Name name_of(std::size_t thread, std::size_t instruction, std::size_t event) {
  return static_cast<Name>((thread * 100 + instruction) * 100 + event);
}

/// For each read of a shared location, its write (rf); for each such write, the one before it (mo);
/// for each choice, its value. These fix the events too.
using Execution = std::map<Name, Name>;

struct Executions {
  std::multiset<Execution> complete;
  std::multiset<Execution> deadlocked;
};

Execution execution_of(const model::Graph& graph);

/// Runs a search to its end.
Executions executions_of(explore::Search& search);
Executions executions_of(explore::Program& program, model::DisabledRules disabled = {});

}  // namespace farside::test
