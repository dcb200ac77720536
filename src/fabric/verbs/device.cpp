#include "fabric/verbs/device.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/system.hpp"
#include "fabric/verbs/memory.hpp"

namespace farside::fabric::verbs {
namespace {

Settings lowered(Settings settings, const PortChoice& choice) {
  settings.mtu = std::min(settings.mtu, choice.port.mtu);
  settings.send_depth = std::min(settings.send_depth, choice.device.send_depth);
  settings.read_depth = std::min(settings.read_depth, choice.device.read_depth);
  return settings;
}

Handle<ibv_context> open_context(const std::string& name) {
  for (ibv_device* device : DeviceList()) {
    if (name != ibv_get_device_name(device)) continue;
    Handle<ibv_context> context(ibv_open_device(device));
    if (!context || fcntl(context->async_fd, F_SETFL, O_NONBLOCK) != 0) {
      const int error = errno;
      base::throw_system_error("open " + name, error);
    }
    return context;
  }
  base::throw_system_error("open " + name, ENODEV);
}

/// The slot of whatever the event breaks, or null if it breaks nothing by itself. A port that goes
/// down, for one, may come back in time.
FatalEventSlot* slot_for(const ibv_async_event& event, FatalEventSlot& of_device) {
  switch (event.event_type) {
    case IBV_EVENT_CQ_ERR:
      return static_cast<FatalEventSlot*>(event.element.cq->cq_context);
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
      return static_cast<FatalEventSlot*>(event.element.qp->qp_context);
    case IBV_EVENT_DEVICE_FATAL:
      return &of_device;
    default:
      return nullptr;
  }
}

}  // namespace

Device::Device(const Settings& settings)
    : choice_(choose_port(query_devices(), settings)),
      settings_(lowered(settings, choice_)),
      context_(open_context(name())),
      domain_(ibv_alloc_pd(context_.get())) {
  if (!domain_) base::throw_system_error("allocate a protection domain");
}

Handle<ibv_cq> Device::create_completion_queue(int entries, FatalEventSlot* fatal_event) const {
  constexpr std::size_t kEntryBytes = 64;
  Handle<ibv_cq> queue(ibv_create_cq(context_.get(), entries, fatal_event, nullptr, 0));
  if (!queue) {
    throw_lock_error("create a completion queue", static_cast<std::size_t>(entries) * kEntryBytes);
  }
  return queue;
}

const char* Device::take_events() {
  // Destroying a queue waits for its events to be acknowledged, so its slot still exists.
  for (ibv_async_event event = {}; ibv_get_async_event(context_.get(), &event) == 0;) {
    if (FatalEventSlot* fatal_event = slot_for(event, fatal_event_))
      *fatal_event = ibv_event_type_str(event.event_type);
    ibv_ack_async_event(&event);
  }
  return fatal_event_;
}

ThreadDomain::ThreadDomain(const Device& device) : plain_(device.domain()) {
  ibv_td_init_attr no_options = {};
  thread_.reset(ibv_alloc_td(plain_->context, &no_options));
  if (!thread_) return;
  ibv_parent_domain_init_attr parts = {};
  parts.pd = plain_;
  parts.td = thread_.get();
  parent_.reset(ibv_alloc_parent_domain(plain_->context, &parts));
}

}  // namespace farside::fabric::verbs
