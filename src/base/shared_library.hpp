#pragma once

#include <string>

namespace farside::base {

/// A library that is loaded only when a job needs it. It stays loaded until the process ends.
class SharedLibrary {
 public:
  /// Throws ResourceError, which names the Debian `package` that has the file.
  SharedLibrary(std::string file, const std::string& package);

  /// Throws ResourceError if there is none. Use it as `function<decltype(name)>("name")`.
  template <class Function>
  [[nodiscard]] Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  [[nodiscard]] void* symbol(const char* name) const;

  std::string file_;
  void* handle_;
};

}  // namespace farside::base
