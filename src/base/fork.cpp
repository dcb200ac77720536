#include "base/fork.hpp"

#include <pthread.h>

#include "farside/error.hpp"

namespace farside::base {
namespace {

/// How many forks lie between this process and the first that made an Origin.
constinit unsigned forks = 0;

}  // namespace

Origin::Origin() : forks_(forks) {
  [[maybe_unused]] static const int counted = pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

bool Origin::is_inherited() const { return forks_ != forks; }

void Origin::check() const {
  if (is_inherited()) throw_inherited();
}

void throw_inherited() {
  throw UsageError(
      "this process is a child that fork made, and the node is its parent's; use a thread, or "
      "leave the calls of Farside to the parent");
}

}  // namespace farside::base
