#pragma once

#include <cstring>

#include "base/words.hpp"
#include "fabric/endpoint.hpp"
#include "farside/detail/direct.hpp"

namespace farside::fabric::shm {

/// The calling thread does the NIC's work, so every operation is complete when it returns. The
/// fences hide the CPU's store buffer, which the memory model's NIC does not have.
///
/// Most operations on a single word never come here: farside/detail/direct.hpp does them inline.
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
    detail::fence_if_needed();  // keeps earlier stores before the loads of the source
    base::copy_words(word(to), from.address, size, base::Shared::kBoth);
    return written(to.rank);
  }

  Ticket get(Place to, Target from, std::size_t size) override {
    detail::fence_if_needed();  // keeps earlier stores and puts before the get's loads
    base::copy_words(to.address, word(from), size, base::Shared::kBoth);
    return written(self_);
  }

  Ticket atomic(Place old, Target at, Atomic operation) override {
    __atomic_store_n(reinterpret_cast<Word*>(old.address), atomic_now(at, operation),
                     __ATOMIC_RELEASE);
    return written(self_);
  }

  void read(void* to, Target from, std::size_t size) override {
    detail::fence_if_needed();  // as for a get
    if (is_word(from, size)) {
      const Word value = __atomic_load_n(word(from), __ATOMIC_ACQUIRE);
      std::memcpy(to, &value, sizeof value);
    } else {
      base::copy_words(to, word(from), size, base::Shared::kSource);
    }
  }

  Word atomic_now(Target at, Atomic operation) override { return operation.apply_to(word(at)); }

  bool test(Ticket /*ticket*/, PeerMask /*peers*/) override {
    detail::fence_if_needed();  // keeps earlier stores and puts before the loads after a wait
    return true;
  }

  void remote_fence(Rank /*peer*/) override {}
  [[nodiscard]] bool is_direct() const override { return true; }
  Ticket flush(Rank /*peer*/) override { return 0; }
  Ticket flush_all() override { return 0; }
  void set_batching(bool /*batching*/) override {}
  void send_held() override {}
  [[nodiscard]] bool quiet() const override { return true; }
  [[nodiscard]] Counters counters(Rank /*peer*/) const override { return {}; }

 private:
  static Word* word(Target target) {
    return reinterpret_cast<Word*>(target.address);  // NOLINT(performance-no-int-to-ptr)
  }

  static bool is_word(Target target, std::size_t size) {
    return size == sizeof(Word) && target.address % sizeof(Word) == 0;
  }

  [[nodiscard]] Ticket written(Rank where) const {
    detail::after_nic_write(where == self_);
    return 0;
  }

  Rank self_;
};

}  // namespace farside::fabric::shm
