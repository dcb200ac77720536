#pragma once

#include <atomic>
#include <string>

#include "fabric/verbs/choice.hpp"
#include "fabric/verbs/handles.hpp"
#include "fabric/verbs/settings.hpp"

namespace farside::fabric::verbs {

/// Holds the name of a fatal asynchronous event, once there has been one. A queue's context, if it
/// has one, points to an Alarm.
using Alarm = std::atomic<const char*>;

/// What peers may do, to memory and through a queue pair.
inline constexpr unsigned kRemoteAccess =
    IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;

/// The chosen port, open, with its protection domain. Thread-safe.
class Device {
 public:
  /// Throws ResourceError.
  explicit Device(const Settings& settings);

  /// The settings, lowered to what the port can do.
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Choice& choice() const { return choice_; }
  [[nodiscard]] const std::string& name() const { return choice_.device.name; }
  [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }

  [[nodiscard]] Handle<ibv_cq> create_completion_queue(int entries, Alarm* alarm) const;

  /// Reads and acknowledges the asynchronous events so far, and raises the alarms of those that
  /// they concern. Returns the device's own alarm. Costs a system call.
  const char* take_events();

 private:
  Choice choice_;
  Settings settings_;
  Alarm alarm_ = nullptr;
  Handle<ibv_context> context_;
  Handle<ibv_pd> domain_;
};

/// The device's protection domain, for queue pairs that only one thread uses at a time. The driver
/// then posts without a lock, and through a doorbell of that thread's own. It outlives them.
class ThreadDomain {
 public:
  explicit ThreadDomain(const Device& device);

  /// The plain domain if the driver has no thread domains, or none left.
  [[nodiscard]] ibv_pd* get() const { return parent_ ? parent_.get() : plain_; }

 private:
  ibv_pd* plain_;
  Handle<ibv_td> thread_;
  Handle<ibv_pd> parent_;
};

}  // namespace farside::fabric::verbs
