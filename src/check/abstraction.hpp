#pragma once

#include <exception>
#include <string_view>

namespace farside {
class Call;
}

namespace farside::spec {
struct Specification;
}

namespace farside::checker {

/// Hears what the running thread does. It runs in the guest.
class Witness {
 public:
  virtual ~Witness() = default;

  virtual void accesses_memory() const = 0;
  /// `call` hands over to its specification.
  virtual void performs(const Call& call) const = 0;
  /// By no fault of the client.
  virtual void fails(const std::exception& error) const = 0;
};

/// Which objects' calls are single specified events.
struct Abstraction {
  /// Those of every object that has a specification...
  bool is_on = false;
  /// ...except the one with this name.
  std::string_view real_object = {};
  /// If not null, it stands in for the objects' own.
  const spec::Specification* substitute = nullptr;
  const Witness* witness = nullptr;
  /// A fence has all its events even where this program gives it nothing to order.
  bool spells_out_fences = false;
};

}  // namespace farside::checker
