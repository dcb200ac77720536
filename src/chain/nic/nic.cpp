#include "chain/nic/nic.hpp"

#include <bit>
#include <numeric>
#include <string_view>
#include <utility>

#include "chain/nic/device.hpp"

namespace farside::chain {
namespace nic {
namespace {

void require(bool holds, std::string_view what, std::size_t number, std::string_view otherwise) {
  if (!holds) throw UsageError(fmt::format("the image's {} {} {}", what, number, otherwise));
}

bool lies_within(const Image& image, std::uint64_t offset, std::uint64_t size) {
  return offset <= image.memory.size() && size <= image.memory.size() - offset;
}

void check_keys(const Image& image) {
  require(image.keys.size() <= Image::kMaxKeys, "key", Image::kMaxKeys, "is one too many");
  for (std::size_t i = 0; i < image.keys.size(); ++i) {
    const Image::Key& key = image.keys[i];
    if (!key.slot) {
      require(lies_within(image, key.offset, key.size), "key", i, "is outside its memory");
      continue;
    }
    require(*key.slot < image.slots.size(), "key", i, "names no slot");
    require(!key.is_writable || image.slots[*key.slot].is_writable, "key", i,
            "would write to a read-only slot");
  }
}

void check_queues(const Image& image) {
  std::size_t receive_queues = 0;
  for (std::size_t i = 0; i < image.queues.size(); ++i) {
    const Image::Queue& queue = image.queues[i];
    require(std::has_single_bit(queue.size), "queue", i, "has a size that is no power of two");
    require(queue.offset % wqe::kBlockSize == 0, "queue", i, "does not start at a block");
    require(lies_within(image, queue.offset, queue.size * entry_size(queue.kind)), "queue", i,
            "is outside its memory");
    require(queue.completion_queue < image.completion_queues.size(), "queue", i,
            "names no completion queue");
    require(has_reached(queue.enabled, queue.first), "queue", i, "is enabled short of its start");
    if (queue.kind == Image::QueueKind::kReceive) ++receive_queues;
    require(receive_queues <= 1, "queue", i, "is a second receive queue");
  }
}

}  // namespace

Device::Device(const Image& loaded, std::span<const std::span<std::byte>> grants, NicOptions chosen)
    : image(loaded), options(std::move(chosen)), memory(loaded.memory.size()) {
  if (grants.size() != image.slots.size()) {
    throw UsageError(fmt::format("the image has {} slots, and there are {} grants",
                                 image.slots.size(), grants.size()));
  }
  check_keys(image);
  check_queues(image);
  require(std::max(image.call_size, image.max_reply_size) <= Image::kMaxTransfer,
          "messages are longer than", Image::kMaxTransfer, "bytes");
  keys.reserve(image.keys.size());
  for (const Image::Key& key : image.keys) {
    const auto bytes =
        key.slot ? grants[*key.slot] : std::span(memory).subspan(key.offset, key.size);
    keys.push_back({{bytes.data(), bytes.size(), key.slot.has_value()},
                    key.is_writable,
                    key.slot ? fmt::format(", the grant {:?}", image.slots[*key.slot].name) : ""});
  }
}

void Device::reset() {
  std::ranges::copy(image.memory, memory.begin());
  completions = image.completion_queues;
  queues.clear();
  queues.reserve(image.queues.size());
  for (const Image::Queue& shape : image.queues) {
    queues.emplace_back(static_cast<std::uint32_t>(queues.size()), shape, memory.data());
    if (shape.kind == Image::QueueKind::kReceive) receive_queue = &queues.back();
  }
  has_message = false;
  sent.clear();
  steps_left = options.step_budget;
}
}  // namespace nic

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
