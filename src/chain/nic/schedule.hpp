#pragma once

#include <cstdint>
#include <memory>

#include "chain/nic/device.hpp"

namespace farside::chain::nic {

/// Decides when a device's requests are fetched, start and take effect.
class Schedule {
 public:
  virtual ~Schedule() = default;

  /// As Nic::run, but a fault is thrown as a Refusal, after which the schedule is of no use.
  virtual Nic::Status run(std::uint64_t slice) = 0;
};

[[nodiscard]] std::unique_ptr<Schedule> eager_schedule(Device& device);
[[nodiscard]] std::unique_ptr<Schedule> adversarial_schedule(Device& device, std::uint64_t seed);

}  // namespace farside::chain::nic
