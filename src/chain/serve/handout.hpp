#pragma once

#include <string_view>
#include <thread>

#include "chain/serve/file.hpp"

namespace farside::chain {

/// Hands an open file to each process of this user that asks for it by name. The name is that of a
/// Unix socket in the abstract namespace, so the kernel frees it when this process dies.
class Handout {
 public:
  /// `file` must outlive it. Throws ResourceError if the name is taken.
  Handout(std::string_view name, const File& file);
  Handout(const Handout&) = delete;
  Handout& operator=(const Handout&) = delete;
  ~Handout();

  /// Throws ResourceError if no process of this user answers to `name` within 5 seconds.
  static File fetch(std::string_view name);

 private:
  void serve(int file) const;

  File listener_;
  std::thread thread_;
};

}  // namespace farside::chain
