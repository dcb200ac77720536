#pragma once

#include <string>

namespace farside::spec {
struct Specification;
}

namespace farside::checker {

/// Which objects' calls are single specified events.
struct Abstraction {
  /// Those of every object that has a specification...
  bool is_on = false;
  /// ...except the one with this name.
  std::string real_object = {};
  /// If not null, it stands in for the objects' own.
  const spec::Specification* substitute = nullptr;
};

}  // namespace farside::checker
