#pragma once

#include <atomic>
#include <cstring>

#include "base/words.hpp"
#include "fabric/endpoint.hpp"

namespace farside::fabric::shm {

/// Set for good once the program holds a plain pointer into network memory, whose stores go unseen.
inline std::atomic<bool> stores_are_untracked = false;

/// The calling thread plays the NIC, so every operation is complete when it returns. What is left
/// to do is to hide the store buffer, which the model's NIC does not have.
///
/// Inline and final, so that the core can call it without a jump.
class ShmEndpoint final : public Endpoint {
 public:
  explicit ShmEndpoint(Rank self) : self_(self) {}

  Ticket put_value(Target to, const void* from, std::size_t size) override {
    if (is_word(to, size)) {
      Word value = 0;
      std::memcpy(&value, from, sizeof value);
      __atomic_store_n(word(to), value, __ATOMIC_RELEASE);
    } else {
      base::copy_words(word(to), from, size, base::Shared::kDestination);
    }
    return written(to.rank);
  }

  Ticket put_word(Target to, Word value) override {
    __atomic_store_n(word(to), value, __ATOMIC_RELEASE);
    return written(to.rank);
  }

  Ticket put(Target to, Place from, std::size_t size) override {
    drain();  // earlier stores are out before the source is read
    base::copy_words(word(to), from.address, size, base::Shared::kBoth);
    return written(to.rank);
  }

  Ticket get(Place to, Target from, std::size_t size) override {
    drain();  // earlier stores and puts are out before the get loads
    base::copy_words(to.address, word(from), size, base::Shared::kBoth);
    return written(self_);
  }

  Ticket atomic(Place old, Target at, Atomic operation) override {
    __atomic_store_n(reinterpret_cast<Word*>(old.address), atomic_now(at, operation),
                     __ATOMIC_RELEASE);
    return written(self_);
  }

  void read(void* to, Target from, std::size_t size) override {
    drain();  // as for a get
    if (is_word(from, size)) {
      const Word value = __atomic_load_n(word(from), __ATOMIC_ACQUIRE);
      std::memcpy(to, &value, sizeof value);
    } else {
      base::copy_words(to, word(from), size, base::Shared::kSource);
    }
  }

  Word atomic_now(Target at, Atomic operation) override {
    Word old = operation.operand;
    if (operation.kind == Atomic::Kind::kFetchAdd) {
      old = __atomic_fetch_add(word(at), operation.operand, __ATOMIC_SEQ_CST);
    } else {
      __atomic_compare_exchange_n(word(at), &old, operation.desired, false, __ATOMIC_SEQ_CST,
                                  __ATOMIC_SEQ_CST);
    }
    return old;
  }

  bool test(Ticket /*ticket*/, PeerMask /*peers*/) override {
    drain();  // all that came before the operations is out when their wait returns
    return true;
  }

  void remote_fence(Rank /*peer*/) override {}
  Ticket flush(Rank /*peer*/) override { return 0; }
  Ticket flush_all() override { return 0; }
  void set_batching(bool /*batching*/) override {}
  void send_held() override {}
  [[nodiscard]] bool quiet() const override { return true; }
  [[nodiscard]] Counters counters(Rank /*peer*/) const override { return {}; }

  static void fence() {
    detail::thread_flags.unfenced = false;
    base::full_fence();
  }

 private:
  static Word* word(Target target) {
    return reinterpret_cast<Word*>(target.address);  // NOLINT(performance-no-int-to-ptr)
  }

  static bool is_word(Target target, std::size_t size) {
    return size == sizeof(Word) && target.address % sizeof(Word) == 0;
  }

  static void drain() {
    if (detail::thread_flags.unfenced || stores_are_untracked.load(std::memory_order_relaxed)) {
      fence();
    }
  }

  /// A NIC's write reaches everyone at once, but a load would see this thread's early.
  [[nodiscard]] Ticket written(Rank where) const {
    if (where == self_) {
      fence();
    } else {
      detail::thread_flags.unfenced = true;
    }
    return 0;
  }

  Rank self_;
};

}  // namespace farside::fabric::shm
