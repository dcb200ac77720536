#pragma once

// How the library's own checks alter the program that they check: they run objects as their
// specifications, or leave fences out.

#include <cstdint>
#include <exception>
#include <functional>
#include <string_view>

#include "farside/types.hpp"

namespace farside {
class Call;
}

namespace farside::spec {
struct Specification;
}

namespace farside::checker {

/// Observes what the running thread does. Its functions run in the guest.
class CallObserver {
 public:
  virtual ~CallObserver() = default;

  virtual void accesses_memory() const = 0;
  /// `call` is about to be run as its specification.
  virtual void performs(const Call& call) const = 0;
  /// The specification has failed, by no fault of its client.
  virtual void fails(const std::exception& error) const = 0;
};

/// Says which objects run as their specifications, and not as their code.
struct Abstraction {
  /// If set, every object that has a specification runs as that specification.
  bool is_on = false;
  /// The object with this name runs as its code even so.
  std::string_view real_object = {};
  /// If not null, this specification replaces the objects' own.
  const spec::Specification* substitute = nullptr;
  const CallObserver* observer = nullptr;
  /// A fence has all its events even where this program gives it nothing to order.
  bool spells_out_fences = false;
};

/// A call whose only purpose is to order other calls.
enum class Ordering : std::uint8_t {
  kMemoryFence,
  kRemoteFence,
  kGlobalFence,
  kFlush,
  kWait,
  kAwait,  ///< An await that is left out makes one attempt and goes on.
};

/// A mutation test's switch. While it lives, this process's checks ask it about each fence and wait
/// that they reach outside a specification, and leave out those for which it returns true.
class FenceMutation {
 public:
  using Choice = std::function<bool(Ordering, Where)>;

  explicit FenceMutation(Choice choice) : choice_(std::move(choice)), outer_(in_force) {
    in_force = this;
  }
  FenceMutation(const FenceMutation&) = delete;
  FenceMutation& operator=(const FenceMutation&) = delete;
  ~FenceMutation() { in_force = outer_; }

  static bool is_in_force() { return in_force != nullptr; }
  static bool omits(Ordering call, Where where) {
    return in_force != nullptr && in_force->choice_(call, where);
  }

 private:
  static inline const FenceMutation* in_force = nullptr;

  Choice choice_;
  const FenceMutation* outer_;
};

}  // namespace farside::checker
