// The guest's mutexes, condition variables and futexes. They are ordinary atomics on one word each,
// which the checker explores once it sees two threads use it.

#include <linux/futex.h>
#include <pthread.h>

#include <atomic>
#include <bit>
#include <cerrno>

#include "check/guest/guest.hpp"

namespace farside::checker::guest {
namespace {

std::atomic_ref<Word> word_of(void* object) { return std::atomic_ref(*static_cast<Word*>(object)); }

/// What a lock's word holds while this thread owns it exclusively. Smaller values count readers.
Word as_owner() { return (self->number + 1) << 32; }

/// Makes attempts until one succeeds. With a deadline it makes only one, since a later success is
/// covered by the execution in which that one attempt comes later.
template <class Attempt>
int acquire(const timespec* deadline, Attempt attempt) {
  const Labelled labelled(Label::kLock);
  if (deadline == nullptr) return await(attempt), 0;
  return attempt() ? 0 : (pass_time(deadline, true), ETIMEDOUT);
}

/// The three forms of a pthread call that waits: with no deadline, with one, and with a clock too.
template <auto kUntil, class... Objects>
struct Forms {
  static int untimed(Objects*... objects) { return kUntil(objects..., nullptr); }
  static int timed(Objects*... objects, const timespec* deadline) {
    return kUntil(objects..., deadline);
  }
  static int clocked(Objects*... objects, clockid_t /*clock*/, const timespec* deadline) {
    return kUntil(objects..., deadline);
  }
};

template <class Attempt>
int try_once(Attempt attempt) {
  const Labelled labelled(Label::kTryLock);
  return attempt() ? 0 : EBUSY;
}

// Mutexes.

bool take(pthread_mutex_t* mutex) {
  Word seen = 0;
  if (word_of(mutex).compare_exchange_strong(seen, as_owner())) return true;
  if (seen != as_owner() || mutex->__data.__kind % 4 != PTHREAD_MUTEX_RECURSIVE) return false;
  ++mutex->__data.__nusers;
  return true;
}

bool checks_errors(const pthread_mutex_t* mutex) {
  return mutex->__data.__kind % 4 == PTHREAD_MUTEX_ERRORCHECK;
}

int lock(pthread_mutex_t* mutex, const timespec* deadline) {
  if (checks_errors(mutex) && word_of(mutex).load() == as_owner()) return EDEADLK;
  return acquire(deadline, [&] { return take(mutex); });
}

int try_lock(pthread_mutex_t* mutex) {
  return try_once([&] { return take(mutex); });
}

int unlock(pthread_mutex_t* mutex) {
  if (checks_errors(mutex) && word_of(mutex).load() != as_owner()) return EPERM;
  if (mutex->__data.__nusers != 0) return --mutex->__data.__nusers, 0;
  const Labelled labelled(Label::kUnlock);
  if (word_of(mutex).exchange(0) == as_owner()) return 0;
  fail(Violation::Kind::kCrash, "a thread unlocks a mutex that it does not hold");
}

// Reader-writer locks.

template <bool kWrites>
bool take_side(pthread_rwlock_t* lock) {
  Word seen = 0;
  if (kWrites) return word_of(lock).compare_exchange_strong(seen, as_owner());
  while (!word_of(lock).compare_exchange_strong(seen, seen + 1)) {
    if (seen >> 32 != 0) return false;
  }
  return true;
}

template <bool kWrites>
int lock_side(pthread_rwlock_t* lock, const timespec* deadline) {
  if (lock->__data.__flags == PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP)
    cannot_model("a lock that prefers writers");
  return acquire(deadline, [&] { return take_side<kWrites>(lock); });
}

template <bool kWrites>
int try_side(pthread_rwlock_t* lock) {
  return try_once([&] { return take_side<kWrites>(lock); });
}

int unlock_side(pthread_rwlock_t* lock) {
  const Labelled labelled(Label::kUnlock);
  if (Word seen = as_owner(); !word_of(lock).compare_exchange_strong(seen, 0)) --word_of(lock);
  return 0;
}

// Queues of waiting threads: a word with a bit for each.

Word my_bit() {
  if (self->number >= 64) cannot_model("a wait on a condition variable past a job's 64th thread");
  return Word{1} << self->number;
}

/// A wait that times out is modelled as one that never joined the queue. So if a wait with a
/// time-out gets here and is not woken, the execution is redundant and is dropped.
void await_wakeup(void* queue, bool has_timeout) {
  const auto is_woken = [&] { return (word_of(queue).load() & my_bit()) == 0; };
  if (!has_timeout) return await(is_woken);
  if (!is_woken()) call(Service::kAbandon);
}

/// Returns how many it woke.
int wake(void* queue, Word most) {
  const Labelled labelled(Label::kNotify);
  int woken = 0;
  for (Word waiting = 0; most > 0 && (waiting = word_of(queue).load()) != 0;) {
    const auto count = static_cast<Word>(std::popcount(waiting));
    if (most >= count) return woken + std::popcount(word_of(queue).fetch_and(~waiting) & waiting);
    for (Word skipped = choose(count, Label::kNotify); skipped > 0; --skipped)
      waiting &= waiting - 1;
    const Word bit = waiting & -waiting;
    if ((word_of(queue).fetch_and(~bit) & bit) != 0) ++woken, --most;
  }
  return woken;
}

int wait_on(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* deadline) {
  const bool is_timed = deadline != nullptr;
  const bool sleeps = is_timed ? choose(2, Label::kTimeout) != 0 : choose(2, Label::kWakeup) == 0;
  const Labelled labelled(Label::kNotify);
  if (sleeps) word_of(condition) |= my_bit();
  unlock(mutex);
  if (sleeps) await_wakeup(condition, is_timed);
  lock(mutex, nullptr);
  return is_timed && !sleeps ? ETIMEDOUT : 0;
}

int notify_one(pthread_cond_t* condition) { return wake(condition, 1), 0; }
int notify_all(pthread_cond_t* condition) { return wake(condition, 64), 0; }

/// As in the C library, this waits for the threads that are still asleep on the condition variable.
int destroy(pthread_cond_t* condition) {
  const Labelled labelled(Label::kNotify);
  return await([&] { return word_of(condition).load() == 0; }), 0;
}

}  // namespace

long futex(const std::uint32_t* word, int operation, std::uint32_t value, const timespec* timeout) {
  std::atomic_thread_fence(std::memory_order_seq_cst);  // as the kernel does
  const bool has_timeout = timeout != nullptr;
  void* queue = reinterpret_cast<void*>(call(Service::kQueueWord, word));
  operation &= FUTEX_CMD_MASK;
  if (operation == FUTEX_WAKE || operation == FUTEX_WAKE_BITSET) return wake(queue, value);
  if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
    cannot_model("this futex operation");
  if (has_timeout && choose(2, Label::kTimeout) == 0) {
    return pass_time(timeout, operation == FUTEX_WAIT_BITSET), -ETIMEDOUT;
  }

  const Labelled labelled(Label::kNotify);
  word_of(queue) |= my_bit();
  if (__atomic_load_n(word, __ATOMIC_SEQ_CST) == value) return await_wakeup(queue, has_timeout), 0;
  // The kernel compares and enqueues in one step, so this thread must not use a wake-up.
  if ((word_of(queue).fetch_and(~my_bit()) & my_bit()) == 0) call(Service::kAbandon);
  return -EAGAIN;
}

std::vector<Replacement> lock_replacements() {
  using Mutex = Forms<lock, pthread_mutex_t>;
  using Reader = Forms<lock_side<false>, pthread_rwlock_t>;
  using Writer = Forms<lock_side<true>, pthread_rwlock_t>;
  using Condition = Forms<wait_on, pthread_cond_t, pthread_mutex_t>;
  return {replace("pthread_mutex_lock", Mutex::untimed),
          replace("pthread_mutex_timedlock", Mutex::timed),
          replace("pthread_mutex_clocklock", Mutex::clocked),
          replace("pthread_mutex_trylock", try_lock),
          replace("pthread_mutex_unlock", unlock),
          replace("pthread_rwlock_rdlock", Reader::untimed),
          replace("pthread_rwlock_timedrdlock", Reader::timed),
          replace("pthread_rwlock_clockrdlock", Reader::clocked),
          replace("pthread_rwlock_tryrdlock", try_side<false>),
          replace("pthread_rwlock_wrlock", Writer::untimed),
          replace("pthread_rwlock_timedwrlock", Writer::timed),
          replace("pthread_rwlock_clockwrlock", Writer::clocked),
          replace("pthread_rwlock_trywrlock", try_side<true>),
          replace("pthread_rwlock_unlock", unlock_side),
          replace("pthread_cond_wait", pthread_cond_wait, Condition::untimed),
          replace("pthread_cond_timedwait", pthread_cond_timedwait, Condition::timed),
          replace("pthread_cond_clockwait", Condition::clocked),
          replace("pthread_cond_signal", pthread_cond_signal, notify_one),
          replace("pthread_cond_broadcast", pthread_cond_broadcast, notify_all),
          replace("pthread_cond_destroy", pthread_cond_destroy, destroy)};
}

}  // namespace farside::checker::guest
