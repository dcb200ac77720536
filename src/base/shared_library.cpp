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

void* SharedLibrary::symbol(const char* name) const {
  if (void* address = dlsym(handle_, name)) return address;
  throw ResourceError(fmt::format("{} has no function {}; install a newer version", file_, name));
}

}  // namespace farside::base
