#pragma once

// The templates of farside/spec/verify.hpp. They stay out of line, since a list of moves would
// otherwise expand to a great deal of code that runs once.

#include <type_traits>

#include "farside/spec/verify.hpp"

namespace farside::spec {

template <class T>
template <class Make>
[[gnu::noinline]] Move<T>::Move(std::string_view title, Make make, const Ranks& allowed)
    : AnyMove{std::string(title), allowed, {}} {
  call = [make](void* object, Word value) -> std::optional<Word> {
    const auto invoke = [&] {
      if constexpr (std::invocable<Make, T&, Word>) {
        return make(*static_cast<T*>(object), value);
      } else {
        return make(*static_cast<T*>(object));
      }
    };
    if constexpr (std::is_void_v<decltype(invoke())>) {
      return invoke(), std::nullopt;
    } else {
      return invoke();
    }
  };
}

template <class T, class... Arguments>
[[gnu::noinline]] Subject subject(const std::vector<Move<T>>& moves, Arguments... arguments) {
  const auto build = [... kept = std::move(arguments)](Node& node, std::string_view name) {
    return std::make_shared<T>(node, name, kept...);
  };
  return {build, {moves.begin(), moves.end()}};
}

}  // namespace farside::spec
