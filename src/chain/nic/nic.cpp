#include "chain/nic/nic.hpp"

#include <numeric>
#include <string_view>
#include <utility>

#include "chain/nic/device.hpp"

namespace farside::chain {

struct Nic::Impl {
  Impl(const Image& image, std::span<const std::span<std::byte>> grants, NicOptions options)
      : device(image, grants, std::move(options)) {}

  void stop(Fault::Kind kind, std::string_view reason) {
    fault = {kind, device.at_queue, device.at_index,
             fmt::format("queue {}, index {}: {}", device.at_queue, device.at_index, reason)};
    is_faulted = true;
  }

  void stop_at_receive(Fault::Kind kind, std::string_view reason) {
    device.blame(*device.receive_queue);
    stop(kind, reason);
  }

  nic::Device device;
  std::unique_ptr<nic::Schedule> schedule;
  Fault fault;
  bool is_faulted = false;
};

std::uint64_t NicCounters::total() const {
  return std::accumulate(by_opcode.begin(), by_opcode.end(), receives);
}

Nic::Nic(const Image& image, std::span<const std::span<std::byte>> grants, NicOptions options)
    : impl_(std::make_unique<Impl>(image, grants, std::move(options))) {
  reset();
}

Nic::Nic(Nic&&) noexcept = default;
Nic& Nic::operator=(Nic&&) noexcept = default;
Nic::~Nic() = default;

void Nic::deliver(std::span<const std::byte> message) {
  nic::Device& device = impl_->device;
  if (device.receive_queue == nullptr) throw UsageError("the image has no receive queue");
  if (impl_->is_faulted) return;
  if (device.has_message) throw UsageError("the last message is still waiting for a RECV");
  const std::size_t size = device.image.call_size;
  if (message.size() != size) {
    impl_->stop_at_receive(
        message.size() < size ? Fault::Kind::kShortMessage : Fault::Kind::kOversizedMessage,
        fmt::format("the call has {} bytes, and the chain takes {}", message.size(), size));
    return;
  }
  device.message.assign(message.begin(), message.end());
  device.has_message = true;
  device.steps_left = device.options.step_budget;
}

Nic::Status Nic::run(std::uint64_t slice) {
  if (impl_->is_faulted) return Status::kFaulted;
  try {
    const Status status = impl_->schedule->run(slice);
    if (status != Status::kIdle || !impl_->device.has_message) return status;
    impl_->stop_at_receive(Fault::Kind::kNoReceive, "a message waits, and no RECV is enabled");
  } catch (const nic::FaultError& error) {
    impl_->stop(error.kind(), error.what());
  }
  return Status::kFaulted;
}

void Nic::reset() {
  nic::Device& device = impl_->device;
  device.reset();
  const std::optional<std::uint64_t> seed = device.options.seed;
  impl_->schedule =
      seed ? nic::adversarial_schedule(device, *seed) : nic::sequential_schedule(device);
  impl_->is_faulted = false;
}

std::span<const std::byte> Nic::sent() const { return impl_->device.sent; }
const Fault& Nic::fault() const { return impl_->fault; }
const NicCounters& Nic::counters() const { return impl_->device.counters; }
std::span<std::byte> Nic::memory() { return impl_->device.memory; }

}  // namespace farside::chain
