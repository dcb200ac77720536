#pragma once

#include <type_traits>

namespace farside::detail {

/// Borrows a callable that takes no arguments, without allocating.
template <class Result>
class FunctionRef {
 public:
  template <class Callable>
    requires(!std::is_same_v<Callable, FunctionRef>)
  explicit FunctionRef(Callable& callable)
      : callable_(&callable), call_([](void* erased) {
          return static_cast<Result>((*static_cast<Callable*>(erased))());
        }) {}

  Result operator()() const { return call_(callable_); }

 private:
  void* callable_;
  Result (*call_)(void*);
};

using Predicate = FunctionRef<bool>;

}  // namespace farside::detail
