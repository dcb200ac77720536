#include "fabric/ofi/port.hpp"

#include <fmt/core.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>

#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

/// Owns what `open` writes to its argument.
template <class T, class Open>
Handle<T> opened(std::string_view action, Open open) {
  T* object = nullptr;
  require(open(&object), action);
  return Handle<T>(object);
}

int descriptor_of(fid& queue) {
  int descriptor = -1;
  require(fi_control(&queue, FI_GETWAIT, &descriptor), "wait on a libfabric queue");
  return descriptor;
}

}  // namespace

Handle<fi_info> choose_offer(const std::string& provider, const std::string& address) {
  if (Handle<fi_info> offers = find_offers(provider, address)) return offers;
  throw ResourceError(fmt::format(
      "libfabric has no provider \"{}\" with message connections{}; unset FARSIDE_OFI_PROVIDER, "
      "FI_PROVIDER and FI_TCP_IFACE, or see `farside doctor`",
      provider, address.empty() ? "" : " on " + address));
}

Port::Port(const std::string& provider, const std::string& address)
    : offer_(choose_offer(provider, address)) {
  fabric_ = opened<fid_fabric>("open libfabric's fabric", [&](fid_fabric** out) {
    return library().fabric(offer_->fabric_attr, out, nullptr);
  });
  events_ = opened<fid_eq>("open an event queue", [&](fid_eq** out) {
    fi_eq_attr attributes = {};
    attributes.wait_obj = FI_WAIT_FD;
    return fi_eq_open(fabric_.get(), &attributes, out, nullptr);
  });
  domain_ = opened<fid_domain>("open libfabric's domain", [&](fid_domain** out) {
    return fi_domain(fabric_.get(), offer_.get(), out, nullptr);
  });
  completions_ = opened<fid_cq>("open a completion queue", [&](fid_cq** out) {
    fi_cq_attr attributes = {};
    attributes.format = FI_CQ_FORMAT_MSG;
    attributes.wait_obj = FI_WAIT_FD;
    return fi_cq_open(domain_.get(), &attributes, out, nullptr);
  });
  const std::string listening = "listen on " + address;
  listener_ = opened<fid_pep>(listening, [&](fid_pep** out) {
    return fi_passive_ep(fabric_.get(), offer_.get(), out, nullptr);
  });
  require(fi_pep_bind(listener_.get(), &events_->fid, 0), listening);
  require(fi_listen(listener_.get()), listening);
  event_descriptor_ = descriptor_of(events_->fid);
  completion_descriptor_ = descriptor_of(completions_->fid);
}

std::string Port::name() const {
  std::string name(sizeof(sockaddr_storage), '\0');
  std::size_t size = name.size();
  require(fi_getname(&listener_->fid, name.data(), &size), "learn the listener's address");
  name.resize(size);
  return name;
}

Handle<fid_ep> Port::open_endpoint(fi_info& info) {
  constexpr std::string_view kAction = "open a connection";
  Handle<fid_ep> endpoint = opened<fid_ep>(
      kAction, [&](fid_ep** out) { return fi_endpoint(domain_.get(), &info, out, nullptr); });
  require(fi_ep_bind(endpoint.get(), &events_->fid, 0), kAction);
  require(fi_ep_bind(endpoint.get(), &completions_->fid, FI_TRANSMIT | FI_RECV), kAction);
  require(fi_enable(endpoint.get()), kAction);
  return endpoint;
}

Handle<fid_ep> Port::dial(std::string_view name, const Pass& pass) {
  sockaddr_storage address = {};
  std::memcpy(&address, name.data(), std::min(name.size(), sizeof address));
  Handle<fid_ep> endpoint = open_endpoint(*offer_);
  require(fi_connect(endpoint.get(), &address, &pass, sizeof pass), "connect");
  return endpoint;
}

Handle<fid_ep> Port::accept(fi_info& caller) {
  Handle<fid_ep> endpoint = open_endpoint(caller);
  require(fi_accept(endpoint.get(), nullptr, 0), "accept a connection");
  return endpoint;
}

void Port::reject(const fi_info& caller) { fi_reject(listener_.get(), caller.handle, nullptr, 0); }

std::optional<Port::Event> Port::next_event() {
  constexpr std::size_t kMostCallerBytes = 1024;
  alignas(fi_eq_cm_entry) std::array<std::byte, sizeof(fi_eq_cm_entry) + kMostCallerBytes> bytes;
  std::uint32_t kind = 0;
  ssize_t size = fi_eq_read(events_.get(), &kind, bytes.data(), bytes.size(), 0);
  if (size == -FI_EAGAIN && !is_settled(events_->fid)) {
    size = fi_eq_read(events_.get(), &kind, bytes.data(), bytes.size(), 0);
  }
  if (size == -FI_EAVAIL) {
    fi_eq_err_entry error = {};
    if (fi_eq_readerr(events_.get(), &error, 0) < 0) return std::nullopt;
    return Event{.endpoint = error.fid, .cause = library().strerror(error.err)};
  }
  if (size < 0) return std::nullopt;

  const auto& entry = *reinterpret_cast<const fi_eq_cm_entry*>(bytes.data());
  if (kind == FI_CONNECTED) return Event{.kind = Event::Kind::kConnected, .endpoint = entry.fid};
  if (kind != FI_CONNREQ) return Event{.endpoint = entry.fid, .cause = "closed by the other end"};
  Event knock = {.kind = Event::Kind::kKnock, .caller = Handle<fi_info>(entry.info)};
  if (static_cast<std::size_t>(size) >= sizeof entry + sizeof(Pass)) {
    std::memcpy(&knock.pass, bytes.data() + sizeof entry, sizeof(Pass));
  }
  return knock;
}

std::span<const Port::Completion> Port::next_completions() {
  std::array<fi_cq_msg_entry, kCompletionsAtOnce> entries;
  const ssize_t result = fi_cq_read(completions_.get(), entries.data(), entries.size());
  if (result == -FI_EAVAIL) {
    fi_cq_err_entry error = {};
    if (fi_cq_readerr(completions_.get(), &error, 0) <= 0) return {};
    batch_[0] = {error.op_context, 0, error.err != 0 ? error.err : FI_EIO};
    return {batch_.data(), 1};
  }
  const auto count = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  for (std::size_t i = 0; i < count; ++i) batch_[i] = {entries[i].op_context, entries[i].len, 0};
  return {batch_.data(), count};
}

bool Port::is_settled(fid& queue) {
  fid* queues = &queue;
  return fi_trywait(fabric_.get(), &queues, 1) != -FI_EAGAIN;
}

}  // namespace farside::fabric::ofi
