#include "core/registration.hpp"

#include <pthread.h>

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "base/fork.hpp"
#include "core/misuse.hpp"

namespace farside::core {
namespace {

using detail::Key;
using detail::Registration;

struct Pool {
  std::mutex mutex;
  std::deque<Registration> all;
  std::vector<Key> spare;  ///< The next key of each registration that is free and has one left.
};

Pool& pool();

void invalidate_after_fork() {
  for (Registration& registration : pool().all) {
    if (registration.key != 0) registration = {.is_inherited = true};
  }
  pool().mutex.unlock();
}

Pool& pool() {
  static Pool* const instance = [] {  // never destroyed, since a stale `Local` may look at any time
    pthread_atfork([] { pool().mutex.lock(); }, [] { pool().mutex.unlock(); },
                   invalidate_after_fork);
    return new Pool;
  }();
  return *instance;
}

Key take_key() {
  std::vector<Key>& spare = pool().spare;
  if (spare.empty()) return first_key(pool().all.emplace_back());
  const Key key = spare.back();
  spare.pop_back();
  return key;
}

}  // namespace

Key first_key(const Registration& registration) {
  return reinterpret_cast<std::uintptr_t>(&registration) / alignof(Registration)
         << Registration::kUseBits;
}

ScopedRegistration::ScopedRegistration(detail::Place in_fabric, base::NodeSleepers& sleepers) {
  const std::scoped_lock lock(pool().mutex);
  place_ = {in_fabric.address, take_key()};
  Registration& registration = *Registration::of(place_.key);
  registration.fabric_key = in_fabric.key;
  registration.sleepers = &sleepers;
  std::atomic_ref(registration.key).store(place_.key, std::memory_order_release);
}

ScopedRegistration::~ScopedRegistration() {
  const std::scoped_lock lock(pool().mutex);
  Registration* registration = Registration::of(place_.key);
  std::atomic_ref(registration->key).store(0, std::memory_order_release);
  const bool has_next_key = Registration::of(place_.key + 1) == registration;
  if (has_next_key && !registration->is_inherited) pool().spare.push_back(place_.key + 1);
}

void throw_bad_local(detail::Place place, Where where) {
  if (place.key == 0) misuse(where, "this Local is null; take one from a region or a buffer");
  if (Registration::of(place.key)->is_inherited) base::throw_inherited();
  misuse(where,
         "the region or buffer of this Local has been destroyed; keep it for as long as the Local "
         "is used");
}

}  // namespace farside::core
