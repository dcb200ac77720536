#pragma once

#include <exception>
#include <string>

namespace farside {
class Call;
}

namespace farside::spec {
struct Specification;
}

namespace farside::checker {

/// Hears what the running thread does.
class Witness {
 public:
  virtual ~Witness() = default;

  virtual void accesses_memory() = 0;
  /// `call` hands over to its specification.
  virtual void performs(const Call& call) = 0;
  /// By no fault of the client.
  virtual void fails(const std::exception& error) = 0;
};

/// Which objects' calls are single specified events.
struct Abstraction {
  /// Those of every object that has a specification...
  bool is_on = false;
  /// ...except the one with this name.
  std::string real_object = {};
  /// If not null, it stands in for the objects' own.
  const spec::Specification* substitute = nullptr;
  Witness* witness = nullptr;
};

}  // namespace farside::checker
