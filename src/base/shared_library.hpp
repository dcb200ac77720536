#pragma once

#include <string>

namespace farside::base {

/// A library that is loaded only when a job needs it. It stays loaded until the process ends.
class SharedLibrary {
 public:
  /// Throws ResourceError, which names the Debian `package` that has the file.
  SharedLibrary(std::string file, const std::string& package);

  /// Throws ResourceError if there is none. Use it as `function<decltype(name)>("name")`.
  /// Without a `version` it is the newest, whose structures may be larger than this build's.
  template <class Function>
  [[nodiscard]] Function* function(const char* name, const char* version = nullptr) const {
    return reinterpret_cast<Function*>(symbol(name, version));
  }

 private:
  [[nodiscard]] void* symbol(const char* name, const char* version) const;

  std::string file_;
  void* handle_;
};

}  // namespace farside::base
