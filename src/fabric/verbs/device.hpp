#pragma once

// An open RDMA device, owners for what libibverbs hands out, and probes of how the device behaves.

#include <infiniband/verbs.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "fabric/verbs/port_choice.hpp"
#include "fabric/verbs/verbs.hpp"

namespace farside::fabric::verbs {

/// Closes each kind of libibverbs object.
struct Release {
  void operator()(ibv_device** list) const { ibv_free_device_list(list); }
  void operator()(ibv_context* context) const { ibv_close_device(context); }
  void operator()(ibv_pd* domain) const { ibv_dealloc_pd(domain); }
  void operator()(ibv_td* domain) const { ibv_dealloc_td(domain); }
  void operator()(ibv_mr* region) const { ibv_dereg_mr(region); }
  void operator()(ibv_cq* queue) const { ibv_destroy_cq(queue); }
  void operator()(ibv_qp* pair) const { ibv_destroy_qp(pair); }
};

/// Owns a libibverbs object. Declare such members in the opposite order to that of closing.
template <class T>
using Handle = std::unique_ptr<T, Release>;

/// The devices that libibverbs knows of.
class DeviceList {
 public:
  DeviceList() : list_(ibv_get_device_list(&count_)) {}

  [[nodiscard]] ibv_device** begin() const { return list_.get(); }
  [[nodiscard]] ibv_device** end() const { return list_ ? list_.get() + count_ : nullptr; }

 private:
  int count_ = 0;
  Handle<ibv_device*> list_;
};

/// Holds the name of a fatal asynchronous event, once there has been one. A queue's context, if it
/// has one, points to such a slot.
using FatalEventSlot = std::atomic<const char*>;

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
  [[nodiscard]] const PortChoice& choice() const { return choice_; }
  [[nodiscard]] const std::string& name() const { return choice_.device.name; }
  [[nodiscard]] ibv_pd* domain() const { return domain_.get(); }

  [[nodiscard]] Handle<ibv_cq> create_completion_queue(int entries,
                                                       FatalEventSlot* fatal_event) const;

  /// Reads and acknowledges the asynchronous events so far, and stores each fatal one in the slot
  /// of the queue that it concerns. Returns the device's own fatal event, if any. Costs a system
  /// call.
  const char* take_events();

  /// Whether this node has ever been given a window with relaxed ordering.
  [[nodiscard]] const std::atomic<bool>& has_relaxed_target() const { return has_relaxed_target_; }
  void note_relaxed_target() { has_relaxed_target_ = true; }

 private:
  PortChoice choice_;
  Settings settings_;
  FatalEventSlot fatal_event_ = nullptr;
  std::atomic<bool> has_relaxed_target_ = false;
  Handle<ibv_context> context_;
  Handle<ibv_pd> domain_;
};

/// The device's protection domain, for queue pairs that only one thread uses at a time. The driver
/// then posts without a lock, and through a doorbell of that thread's own. It must outlive them.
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

/// How an atomic's old value comes back. Some cards leave it in the network's byte order.
enum class ReplyOrder : std::uint8_t { kHost, kSwapped };

/// Finds the byte order with one fetch-add through loopback. Throws ResourceError if that fails,
/// takes more than a minute, or does not add as the CPU does.
ReplyOrder probe_atomics(Device& device);

/// Whether a connection through loopback places data in order. Posts nothing. Throws ResourceError.
bool probe_order(Device& device);

/// Whether the device also promises to write each transfer's bytes in order. Throws ResourceError.
bool probe_ascending(Device& device);

}  // namespace farside::fabric::verbs
