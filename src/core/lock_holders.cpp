#include "farside/detail/lock_holders.hpp"

#include <fmt/core.h>

#include "core/backend.hpp"
#include "core/misuse.hpp"

namespace farside::detail {

LockHolders::LockHolders(const Object& object, HeldBy held_by)
    : object_(object), held_by_(std::move(held_by)) {
  object_.node().backend().add(*this);
}

LockHolders::~LockHolders() { object_.node().backend().remove(*this); }

void LockHolders::give_up(Index index) const noexcept {
  const std::exception_ptr error = std::current_exception();
  if (core::rank_blamed_by(error)) return;  // every later call reports that failure by itself
  object_.poison(fmt::format("rank {} gave up its place in the queue for {}: {}",
                             object_.node().rank(), name_of(index), core::message_of(error)),
                 index);
}

void LockHolders::check_not_poisoned() const { object_.node().backend().check_not_poisoned(); }

void LockHolders::note_failed_try() const { object_.node().backend().note_failed_try(); }

std::vector<std::string> LockHolders::describe(int thread) const {
  std::vector<std::string> names;
  for (const Index index : held_by_(thread)) names.push_back(name_of(index));
  return names;
}

void LockHolders::abandon(int thread, std::string_view how) const {
  for (const Index index : held_by_(thread)) {
    object_.poison(
        fmt::format("thread {} of rank {} held {} when {}, so nobody can have it; unlock "
                    "it first",
                    thread, object_.node().rank(), name_of(index), how),
        index);
  }
}

std::string LockHolders::name_of(Index index) const {
  return index ? fmt::format("lock {} of \"{}\"", *index, object_.name())
               : fmt::format("lock \"{}\"", object_.name());
}

}  // namespace farside::detail
