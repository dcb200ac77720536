#include "fabric/ofi/provider.hpp"

#include <fmt/core.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <new>

#include "base/system.hpp"
#include "farside/error.hpp"

namespace farside::fabric::ofi {
namespace {

constexpr std::uint32_t kApiVersion = FI_VERSION(1, 9);

/// Restores the signal handlers that the PSM libraries, which libfabric depends on, replace when
/// they are loaded.
class SignalHandlersRestored {
 public:
  SignalHandlersRestored() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], nullptr, &kept_[i]);
  }
  SignalHandlersRestored(const SignalHandlersRestored&) = delete;
  SignalHandlersRestored& operator=(const SignalHandlersRestored&) = delete;
  ~SignalHandlersRestored() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &kept_[i], nullptr);
  }

 private:
  static constexpr std::array kSignals = {SIGSEGV, SIGBUS, SIGILL, SIGABRT, SIGINT, SIGTERM};
  std::array<struct sigaction, kSignals.size()> kept_ = {};
};

/// Each function is bound as a linker would have bound it against libfabric 1.9, whose structures
/// have all the fields that are used here. Later releases keep those versions.
Library load_library() {
  const SignalHandlersRestored kept;
  const base::SharedLibrary file("libfabric.so.1", "libfabric1");
  return {.version = file.function<decltype(fi_version)>("fi_version", "FABRIC_1.0"),
          .getinfo = file.function<decltype(fi_getinfo)>("fi_getinfo", "FABRIC_1.3"),
          .dupinfo = file.function<decltype(fi_dupinfo)>("fi_dupinfo", "FABRIC_1.3"),
          .freeinfo = file.function<decltype(fi_freeinfo)>("fi_freeinfo", "FABRIC_1.3"),
          .fabric = file.function<decltype(fi_fabric)>("fi_fabric", "FABRIC_1.1"),
          .strerror = file.function<decltype(fi_strerror)>("fi_strerror", "FABRIC_1.0")};
}

Handle<fi_info> get_info(const char* address, const fi_info* hints) {
  fi_info* offers = nullptr;
  const int result = library().getinfo(kApiVersion, address, address != nullptr ? "0" : nullptr,
                                       address != nullptr ? FI_SOURCE : 0, hints, &offers);
  if (result != -FI_ENODATA) require(result, "list libfabric's providers");
  return Handle<fi_info>(offers);
}

/// The release whose tcp provider is known to fill a buffer from front to back, and only inside a
/// call of ours. Polling the buffers relies on both.
constexpr std::uint32_t kKnownVersion = FI_VERSION(1, 17);

/// True for an outage that may pass, and false for a refusal.
bool is_unreachable(int error) { return error == FI_EHOSTUNREACH || error == FI_ENETUNREACH; }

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

/// The provider reads a caller's connection request with a blocking call, so half a request would
/// stop the node. It has no option for that, but an accepted socket inherits the listener's
/// time-out.
void limit_wait_for_requests(std::string_view listener_name) {
  constexpr timeval kShortest = {0, 1};
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int descriptor = std::stoi(file.path().filename());
    sockaddr_storage address = {};
    socklen_t size = sizeof address;
    if (getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &size) != 0) continue;
    if (listener_name != std::string_view(reinterpret_cast<char*>(&address), size)) continue;
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &kShortest, sizeof kShortest);
  }
}

}  // namespace

const Library& library() {
  static const Library loaded = load_library();
  return loaded;
}

void require(ssize_t result, std::string_view action) {
  if (result >= 0) return;
  throw ResourceError(fmt::format("cannot {}: {}{}", action,
                                  library().strerror(static_cast<int>(-result)),
                                  result == -FI_EMFILE ? "; raise `ulimit -n`" : ""));
}

Handle<fi_info> find_offers(const std::string& address) {
  const Handle<fi_info> hints(library().dupinfo(nullptr));  // what `fi_allocinfo` does
  if (!hints) throw std::bad_alloc();
  hints->caps = FI_MSG;
  hints->fabric_attr->prov_name = strndup(kProvider.data(), kProvider.size());  // `hints` owns it
  if (hints->fabric_attr->prov_name == nullptr) throw std::bad_alloc();
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->ep_attr->type = FI_EP_MSG;
  hints->tx_attr->msg_order = hints->rx_attr->msg_order = FI_ORDER_SAS;
  Handle<fi_info> offers = get_info(address.empty() ? nullptr : address.c_str(), hints.get());
  if (offers) return offers;
  throw ResourceError(fmt::format(
      "libfabric offers no provider \"{}\"{}; unset FI_PROVIDER and FI_TCP_IFACE, and check that "
      "the interface is up",
      kProvider, address.empty() ? "" : " on " + address));
}

Handle<fi_info> all_offers() { return get_info(nullptr, nullptr); }

Provider::Provider(const std::string& address, bool may_poll_buffers)
    : offer_(find_offers(address)),
      polls_buffers_(may_poll_buffers && library().version() == kKnownVersion) {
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
    attributes.format = FI_CQ_FORMAT_CONTEXT;
    attributes.wait_obj = FI_WAIT_FD;
    return fi_cq_open(domain_.get(), &attributes, out, nullptr);
  });
  const std::string listening = "listen on " + address;
  listener_ = opened<fid_pep>(listening, [&](fid_pep** out) {
    return fi_passive_ep(fabric_.get(), offer_.get(), out, nullptr);
  });
  require(fi_pep_bind(listener_.get(), &events_->fid, 0), listening);
  limit_wait_for_requests(name());
  require(fi_listen(listener_.get()), listening);
  event_descriptor_ = descriptor_of(events_->fid);
  completion_descriptor_ = descriptor_of(completions_->fid);
}

std::string Provider::name() const {
  std::string name(sizeof(sockaddr_storage), '\0');
  std::size_t size = name.size();
  require(fi_getname(&listener_->fid, name.data(), &size), "learn the listener's address");
  name.resize(size);
  return name;
}

Handle<fid_ep> Provider::open_endpoint(fi_info& info) {
  constexpr std::string_view kAction = "open a connection";
  Handle<fid_ep> endpoint = opened<fid_ep>(
      kAction, [&](fid_ep** out) { return fi_endpoint(domain_.get(), &info, out, nullptr); });
  require(fi_ep_bind(endpoint.get(), &events_->fid, 0), kAction);
  require(fi_ep_bind(endpoint.get(), &completions_->fid, FI_TRANSMIT), kAction);
  const std::uint64_t receiving = polls_buffers_ ? FI_RECV | FI_SELECTIVE_COMPLETION : FI_RECV;
  require(fi_ep_bind(endpoint.get(), &completions_->fid, receiving), kAction);
  require(fi_enable(endpoint.get()), kAction);
  return endpoint;
}

Handle<fid_ep> Provider::connect(std::string_view name, const Token& token) {
  sockaddr_storage address = {};
  std::memcpy(&address, name.data(), std::min(name.size(), sizeof address));
  Handle<fid_ep> endpoint = open_endpoint(*offer_);
  const int result = fi_connect(endpoint.get(), &address, &token, sizeof token);
  if (is_unreachable(-result)) return nullptr;
  require(result, "connect");
  return endpoint;
}

Handle<fid_ep> Provider::accept(fi_info& caller) {
  Handle<fid_ep> endpoint = open_endpoint(caller);
  require(fi_accept(endpoint.get(), nullptr, 0), "accept a connection");
  return endpoint;
}

void Provider::reject(const fi_info& caller) {
  fi_reject(listener_.get(), caller.handle, nullptr, 0);
}

std::optional<Provider::Event> Provider::next_event() {
  constexpr std::size_t kMostCallerBytes = 1024;
  alignas(fi_eq_cm_entry) std::array<std::byte, sizeof(fi_eq_cm_entry) + kMostCallerBytes> bytes;
  std::uint32_t kind = 0;
  ssize_t size = fi_eq_read(events_.get(), &kind, bytes.data(), bytes.size(), 0);
  if (size == -FI_EAGAIN && !is_drained(events_->fid)) {
    size = fi_eq_read(events_.get(), &kind, bytes.data(), bytes.size(), 0);
  }
  if (size == -FI_EAVAIL) {
    fi_eq_err_entry error = {};
    if (fi_eq_readerr(events_.get(), &error, 0) < 0) return std::nullopt;
    return Event{
        .kind = is_unreachable(error.err) ? Event::Kind::kUnreachable : Event::Kind::kClosed,
        .endpoint = error.fid,
        .cause = library().strerror(error.err)};
  }
  if (size < 0) return std::nullopt;

  const auto& entry = *reinterpret_cast<const fi_eq_cm_entry*>(bytes.data());
  if (kind == FI_CONNECTED) return Event{.kind = Event::Kind::kConnected, .endpoint = entry.fid};
  if (kind != FI_CONNREQ) return Event{.endpoint = entry.fid, .cause = "closed by the other end"};
  Event incoming = {.kind = Event::Kind::kIncoming, .caller = Handle<fi_info>(entry.info)};
  if (static_cast<std::size_t>(size) >= sizeof entry + sizeof(Token)) {
    std::memcpy(&incoming.token, bytes.data() + sizeof entry, sizeof(Token));
  }
  return incoming;
}

std::span<const Provider::Completion> Provider::next_completions() {
  std::array<fi_cq_entry, kCompletionsAtOnce> entries;
  const ssize_t result = fi_cq_read(completions_.get(), entries.data(), entries.size());
  if (result == -FI_EAVAIL) {
    fi_cq_err_entry error = {};
    if (fi_cq_readerr(completions_.get(), &error, 0) <= 0) return {};
    batch_[0] = {error.op_context, error.err != 0 ? error.err : FI_EIO};
    return {batch_.data(), 1};
  }
  const auto count = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  for (std::size_t i = 0; i < count; ++i) batch_[i] = {entries[i].op_context, 0};
  return {batch_.data(), count};
}

bool Provider::is_drained(fid& queue) {
  fid* queues = &queue;
  return fi_trywait(fabric_.get(), &queues, 1) != -FI_EAGAIN;
}

}  // namespace farside::fabric::ofi
