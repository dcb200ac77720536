// The default schedule. It fetches as early as it may, finishes each request before it starts the
// next, and runs a queue until that has to wait.

#include <utility>

#include "chain/nic/device.hpp"

namespace farside::chain::nic {
namespace {

/// A queue that never waits lets the others run after this many steps.
constexpr std::uint64_t kTimeSlice = 1024;

/// A Mover (see transfer.hpp) that moves the bytes immediately, through `buffer`.
class Mover {
 public:
  explicit Mover(std::vector<std::byte>& buffer)
      : buffer_(buffer), bytes_(buffer.data()), room_(buffer.size()) {}

  void load(Place from) { nic::load(extend(from.size), from); }
  void load_bytes(Bytes from) { copy_private(extend(from.size()), from.data(), from.size()); }
  void load_old(const Atomic& atomic) { atomic.apply(extend(atomic.word.size)); }

  void store(Place to) {
    nic::store(to, bytes_ + stored_);
    stored_ += to.size;
  }

  [[nodiscard]] Bytes loaded() const { return {bytes_, loaded_}; }

 private:
  [[gnu::always_inline]] std::byte* extend(std::size_t size) {
    loaded_ += size;
    if (loaded_ > room_) [[unlikely]] {
      buffer_.resize(loaded_);
      bytes_ = buffer_.data();
      room_ = loaded_;
    }
    return bytes_ + loaded_ - size;
  }

  std::vector<std::byte>& buffer_;
  std::byte* bytes_;
  std::size_t room_;
  std::size_t loaded_ = 0;
  std::size_t stored_ = 0;
};

class SequentialSchedule final : public Schedule {
 public:
  explicit SequentialSchedule(Device& device)
      : device_(device), entries_(device.queues.size()), waiting_(device.completions.size()) {
    for (Queue& queue : device.queues) {
      entries_[queue.number()].queue = &queue;
      prefetch(queue);
    }
  }

  Nic::Status run(std::uint64_t slice) override {
    for (;;) {
      const bool can_receive = device_.has_message && device_.receive_queue->has_fetched();
      if (!can_receive && ready_.first == nullptr) return Nic::Status::kIdle;
      if (slice == 0) return Nic::Status::kBusy;
      const std::uint64_t before = device_.steps_left;
      if (can_receive) {
        receive();
      } else if (run_queue(ready_.pop(), std::min(slice, kTimeSlice))) {
        return Nic::Status::kSent;
      }
      slice -= std::min(slice, before - device_.steps_left);
    }
  }

 private:
  /// A send queue's place in a list. One with fetched requests is running, ready or waiting.
  struct ListEntry {
    Queue* queue = nullptr;
    ListEntry* next = nullptr;
    bool is_active = false;
  };

  struct List {
    ListEntry* first = nullptr;
    ListEntry* last = nullptr;

    void push(ListEntry& entry) {
      entry.next = nullptr;
      (first == nullptr ? first : last->next) = &entry;
      last = &entry;
    }
    ListEntry& pop() { return *std::exchange(first, first->next); }
  };

  void prefetch(Queue& queue) {
    queue.fetch(queue.fetchable());
    ListEntry& entry = entries_[queue.number()];
    if (!entry.is_active && &queue != device_.receive_queue) {
      entry.is_active = true;
      ready_.push(entry);
    }
  }

  void complete(const Queue& queue) {
    const std::uint32_t number = queue.shape().completion_queue;
    ++device_.completions[number];
    for (List& waiting = waiting_[number]; waiting.first != nullptr;) ready_.push(waiting.pop());
  }

  void receive() {
    Mover mover(buffer_);
    device_.start_receive(mover);
    prefetch(*device_.receive_queue);
    complete(*device_.receive_queue);
  }

  /// Returns whether it ended with a SEND.
  bool run_queue(ListEntry& entry, std::uint64_t steps) {
    Queue& queue = *entry.queue;
    bool has_sent = false;
    const std::uint64_t before = device_.steps_left;
    while (before - device_.steps_left < steps && !has_sent && queue.has_fetched()) {
      const Bytes request = device_.peek(queue);
      if (device_.is_blocked(request)) {
        waiting_[Target::of(request).number].push(entry);
        return false;
      }
      // Read these first: an ENABLE of this same queue may fetch new bytes over `request`.
      const bool signals = is_signalled(request);
      has_sent = opcode_of(request) == wqe::Opcode::kSend;
      device_.start(queue, request);
      execute(request);
      if (signals) complete(queue);
      queue.fetch(queue.fetchable());
    }
    entry.is_active = queue.has_fetched();
    if (entry.is_active) ready_.push(entry);
    return has_sent;
  }

  [[gnu::always_inline]] void execute(Bytes request) {
    switch (opcode_of(request)) {
      case wqe::Opcode::kNop:
      case wqe::Opcode::kWait:
        return;
      case wqe::Opcode::kEnable:
      case wqe::Opcode::kEnableReceive: {
        Queue& target = device_.queue_to_enable(request);
        target.enable(Target::of(request).index);
        return prefetch(target);
      }
      default:
        break;
    }
    Mover mover(buffer_);
    transfer(device_.keys, request, device_.image.max_reply_size, mover);
    device_.charge(mover.loaded().size());
    if (opcode_of(request) == wqe::Opcode::kSend) {
      device_.sent.assign(mover.loaded().begin(), mover.loaded().end());
    }
  }

  Device& device_;
  std::vector<ListEntry> entries_;
  List ready_;
  std::vector<List> waiting_;  ///< For each completion queue.
  std::vector<std::byte> buffer_;
};

}  // namespace

std::unique_ptr<Schedule> sequential_schedule(Device& device) {
  return std::make_unique<SequentialSchedule>(device);
}

}  // namespace farside::chain::nic
