#include "base/shared_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <utility>

#include "farside/error.hpp"

namespace farside::base {

// Global, because such a library's own plug-ins look for its symbols.
SharedLibrary::SharedLibrary(std::string file, const std::string& package)
    : file_(std::move(file)), handle_(dlopen(file_.c_str(), RTLD_NOW | RTLD_GLOBAL)) {
  if (handle_ != nullptr) return;
  const char* cause = dlerror();  // NOLINT(concurrency-mt-unsafe): glibc keeps one for each thread
  throw ResourceError(fmt::format("cannot load {}; install {}", cause, package));
}

void* SharedLibrary::symbol(const char* name, const char* version) const {
  void* address = version != nullptr ? dlvsym(handle_, name, version) : dlsym(handle_, name);
  if (address != nullptr) return address;
  throw ResourceError(fmt::format("{} has no function {}{}; install a newer version", file_, name,
                                  version != nullptr ? std::string("@") + version : ""));
}

}  // namespace farside::base
