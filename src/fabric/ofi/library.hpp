#pragma once

// libfabric, loaded on first use, and owners for what it hands out.

#include <rdma/fabric.h>

#include <memory>
#include <string>
#include <string_view>

namespace farside::fabric::ofi {

/// The few functions that libfabric exports. All its others are inline, and go through a handle.
struct Library {
  decltype(fi_version)* version;
  decltype(fi_getinfo)* getinfo;
  decltype(fi_dupinfo)* dupinfo;
  decltype(fi_freeinfo)* freeinfo;
  decltype(fi_fabric)* fabric;
  const char* (*strerror)(int);
};

/// Throws ResourceError.
const Library& library();

/// Throws ResourceError, "cannot <action>: ...", if libfabric's `result` is an error.
void require(ssize_t result, std::string_view action);

struct Release {
  void operator()(fi_info* info) const { library().freeinfo(info); }
  void operator()(auto* object) const { fi_close(&object->fid); }
};

template <class T>
using Handle = std::unique_ptr<T, Release>;

inline constexpr std::string_view kProvider = "tcp";

/// Lists, best first, how that provider can carry ordered messages over connections from `address`,
/// or from any address if it is empty. Throws ResourceError if it cannot.
Handle<fi_info> find_offers(const std::string& address);

/// Lists all that every provider offers.
Handle<fi_info> all_offers();

}  // namespace farside::fabric::ofi
