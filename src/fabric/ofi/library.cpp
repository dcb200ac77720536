#include "fabric/ofi/library.hpp"

#include <fmt/core.h>
#include <rdma/fi_errno.h>

#include <array>
#include <csignal>
#include <cstring>
#include <new>

#include "base/shared_library.hpp"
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
  hints->fabric_attr->prov_name = strndup(kProvider.data(), kProvider.size());  // freed with them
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

}  // namespace farside::fabric::ofi
