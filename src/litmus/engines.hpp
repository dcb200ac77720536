#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string_view>

#include "base/budget.hpp"
#include "litmus/result.hpp"

namespace farside::litmus {

/// The three forms of the memory model.
enum class Engine : std::uint8_t { kGraph, kSimple, kConcrete };

inline constexpr std::array kEngines = {Engine::kGraph, Engine::kSimple, Engine::kConcrete};

std::string_view engine_name(Engine engine);

/// Throws base::LimitReached.
Result run_engine(const Test& test, Engine engine, base::Budget& budget);

/// Whole final states, whatever a test shows or filters. Throws base::LimitReached.
std::set<model::FinalState> final_states(const model::Script& script, Engine engine,
                                         base::Budget& budget);

}  // namespace farside::litmus
