#include "farside/chain/runner.hpp"

#include <fmt/format.h>

#include <cstring>
#include <limits>
#include <mutex>

#include "chain/serve/instance.hpp"
#include "farside/chain/call.hpp"

namespace farside::chain {

Word word_of(std::span<const std::byte> reply, std::size_t index) {
  if (index >= reply.size() / sizeof(Word)) {
    throw RangeError(fmt::format("a reply of {} bytes has no word {}", reply.size(), index));
  }
  Word word = 0;
  std::memcpy(&word, &reply[index * sizeof(Word)], sizeof(Word));
  return word;
}

struct Runner::State {
  State(const Program& program, const Grants& grants, const RunnerOptions& options)
      : bound(program, grants),
        instance(bound, {.step_budget = options.step_budget, .seed = options.adversarial_seed}) {}

  BoundProgram bound;
  Instance instance;
  Counts counts;
  std::mutex mutex;
};

Runner::Runner(const Program& program, const Grants& grants, const RunnerOptions& options)
    : state_(std::make_unique<State>(program, grants, options)) {}

Runner::Runner(Runner&& other) noexcept = default;
Runner& Runner::operator=(Runner&& other) noexcept = default;
Runner::~Runner() = default;

Reply Runner::call(std::span<const std::byte> arguments) {
  const std::scoped_lock lock(state_->mutex);
  Instance& instance = state_->instance;
  instance.begin(arguments);
  while (!instance.advance(std::numeric_limits<std::uint64_t>::max())) {
  }
  instance.add_to(state_->counts);
  if (instance.error()) throw CallError(*instance.error());
  return instance.reply();
}

Counts Runner::counts() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->counts;
}

}  // namespace farside::chain
