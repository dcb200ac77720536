#include "check/native/fiber.hpp"

#include <cxxabi.h>
#include <sys/mman.h>

// Boost's `fiber` class always unwinds a stack that it gives up, which a crashed one cannot take.
#include <boost/context/detail/fcontext.hpp>
#include <csignal>
#include <utility>

#include "check/native/series.hpp"

// AddressSanitizer must be told of each switch. These are null in a program without it.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void**, const void*, std::size_t);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void*, const void**, std::size_t*);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void*, std::size_t);
}
// NOLINTEND(readability-identifier-naming)

namespace farside::checker {
namespace {

namespace context = boost::context::detail;

constexpr std::size_t kGuardBytes = 1 << 20;

bool is_sanitized() { return __sanitizer_start_switch_fiber != nullptr; }

void forget_frames(const base::Mapping& stack) {
  if (is_sanitized()) __asan_unpoison_memory_region(stack.data(), stack.size());
}

base::Mapping take_stack() {
  if (Series* series = Series::current(); series != nullptr && !series->spare_stacks.empty()) {
    base::Mapping stack = std::move(series->spare_stacks.back());
    series->spare_stacks.pop_back();
    return stack;
  }
  base::Mapping stack(kGuardBytes + Fiber::kStackBytes);
  mprotect(stack.data(), kGuardBytes, PROT_NONE);
  return stack;
}

}  // namespace

constinit thread_local Fiber* Fiber::current = nullptr;
constinit thread_local std::uint64_t Fiber::count = 0;

struct Fiber::Entry {
  [[noreturn]] static void run(context::transfer_t from) {
    Fiber& fiber = *current;
    fiber.context_ = from.fctx;
    if (is_sanitized()) {
      __sanitizer_finish_switch_fiber(nullptr, &fiber.caller_stack_, &fiber.caller_stack_bytes_);
    }
    for (;; fiber.pause()) {
      fiber.busy_ = true;
      fiber.task_();
      fiber.busy_ = false;
    }
  }
};

Fiber::Fiber(std::function<void()> task, core::Lane& lane)
    : task_(std::move(task)), lane_(lane), stack_(take_stack()) {
  prepare();
}

Fiber::~Fiber() {
  if (is_sanitized()) {  // it frees its records of a fiber only as the fiber leaves
    task_ = [this] { drop(SIGKILL); };
    resume();
  }
  if (Series* series = Series::current()) series->spare_stacks.push_back(std::move(stack_));
}

void Fiber::prepare() {
  forget_frames(stack_);
  context_ = context::make_fcontext(stack_.data() + stack_.size(), kStackBytes, Entry::run);
  other_side_ = {.state = {}, .lane = &lane_, .exceptions = {}};
  busy_ = false;
}

void Fiber::swap_thread_locals() {
  std::swap(other_side_.state, detail::this_thread);
  std::swap(other_side_.lane, core::current_lane);
  std::swap(other_side_.exceptions, *reinterpret_cast<Exceptions*>(abi::__cxa_get_globals()));
}

void Fiber::resume() {
  dropped_by_ = 0;
  ++count;
  swap_thread_locals();
  void* frames = nullptr;
  if (is_sanitized()) __sanitizer_start_switch_fiber(&frames, stack_.data(), stack_.size());
  current = this;
  context_ = context::jump_fcontext(context_, nullptr).fctx;
  current = nullptr;
  if (is_sanitized()) __sanitizer_finish_switch_fiber(frames, nullptr, nullptr);
  swap_thread_locals();
  if (dropped_by_ != 0) prepare();
}

void Fiber::pause() {
  void* frames = nullptr;
  if (is_sanitized()) {
    __sanitizer_start_switch_fiber(dropped_by_ == 0 ? &frames : nullptr, caller_stack_,
                                   caller_stack_bytes_);
  }
  context_ = context::jump_fcontext(context_, nullptr).fctx;
  if (is_sanitized()) __sanitizer_finish_switch_fiber(frames, nullptr, nullptr);
}

void Fiber::drop(int signal) {
  dropped_by_ = signal;
  pause();
  __builtin_unreachable();
}

}  // namespace farside::checker
