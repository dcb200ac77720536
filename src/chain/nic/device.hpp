#pragma once

// The inside of a Nic: its state, and the schedules that drive it.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "chain/nic/nic.hpp"
#include "chain/nic/queue.hpp"
#include "chain/nic/transfer.hpp"

namespace farside::chain::nic {

[[nodiscard]] inline bool is_signalled(Bytes request) {
  return (wqe::load<std::uint8_t>(&request[wqe::kFlagsAt]) & wqe::kSignalled) != 0;
}

/// The fields of a WAIT or an ENABLE.
struct Target {
  std::uint32_t number = 0;
  std::uint32_t index = 0;

  [[nodiscard]] static Target of(Bytes request) {
    return {wqe::load<std::uint32_t>(&request[wqe::kTargetNumberAt]),
            wqe::load<std::uint32_t>(&request[wqe::kTargetIndexAt])};
  }
};

/// The state of an instance, and the steps that are the same under every schedule.
struct Device {
  /// Throws UsageError if the image is inconsistent.
  Device(const Image& loaded, std::span<const std::span<std::byte>> grants, NicOptions chosen);

  void reset();

  /// Records the queue's next request as the one to blame for a fault from now on.
  void blame(const Queue& queue) {
    at_queue = queue.number();
    at_index = queue.next();
  }

  [[nodiscard]] Bytes peek(Queue& queue) {
    blame(queue);
    return queue.peek();
  }

  /// Whether the request is a WAIT that cannot pass yet.
  [[nodiscard]] bool is_blocked(Bytes request) const {
    if (opcode_of(request) != wqe::Opcode::kWait) return false;
    const Target target = Target::of(request);
    if (target.number >= completions.size()) {
      throw_fault(Fault::Kind::kInvalidQueue, "there is no completion queue {}", target.number);
    }
    return !has_reached(completions[target.number], target.index);
  }

  /// Starts the request that was peeked.
  void start(Queue& queue, Bytes request) {
    take_step(request);
    ++counters.by_opcode[static_cast<std::size_t>(opcode_of(request))];
    queue.pop(static_cast<std::uint32_t>(wqe::blocks_of(request.size() / wqe::kSegmentSize)));
  }

  /// Starts the next RECV, which must have been fetched, with the waiting message.
  template <class Mover>
  void start_receive(Mover& mover) {
    blame(*receive_queue);
    const Bytes request = receive_queue->peek_receive();
    take_step(request);
    ++counters.receives;
    receive_queue->pop(1);
    has_message = false;
    receive(keys, request, message, mover);
    charge(message.size());
  }

  /// Counts the bytes of the request that has just started. If they use up the budget, it is the
  /// next request that is refused.
  void charge(std::size_t bytes) { steps_left -= std::min(steps_left, bytes / kBytesPerStep); }

  [[nodiscard]] Queue& queue_to_enable(Bytes request) {
    const std::uint32_t number = Target::of(request).number;
    const bool is_receive = opcode_of(request) == wqe::Opcode::kEnableReceive;
    if (number >= queues.size() || !queues[number].shape().is_managed ||
        (&queues[number] == receive_queue) != is_receive) {
      throw_fault(Fault::Kind::kInvalidQueue, "there is no managed {} queue {}",
                  is_receive ? "receive" : "send", number);
    }
    return queues[number];
  }

  const Image& image;
  NicOptions options;
  std::vector<std::byte> memory;
  std::vector<BoundKey> keys;
  std::vector<Queue> queues;
  Queue* receive_queue = nullptr;
  std::vector<std::uint32_t> completions;
  std::vector<std::byte> message;
  bool has_message = false;
  std::vector<std::byte> sent;
  std::uint64_t steps_left = 0;
  std::uint32_t at_queue = 0;
  std::uint32_t at_index = 0;
  NicCounters counters;

 private:
  void take_step(Bytes request) {
    if (steps_left == 0) {
      throw_fault(Fault::Kind::kStepBudget, "the step budget of {} is used up",
                  options.step_budget);
    }
    --steps_left;
    if (options.trace) [[unlikely]]
      options.trace(at_queue, at_index, request);
  }
};

/// Decides when a device's requests are fetched, start and take effect.
class Schedule {
 public:
  virtual ~Schedule() = default;

  /// As Nic::run, but a fault is thrown as a FaultError, after which the schedule is of no use.
  virtual Nic::Status run(std::uint64_t slice) = 0;
};

[[nodiscard]] std::unique_ptr<Schedule> sequential_schedule(Device& device);
[[nodiscard]] std::unique_ptr<Schedule> adversarial_schedule(Device& device, std::uint64_t seed);

}  // namespace farside::chain::nic
