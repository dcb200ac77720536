#pragma once

#include "farside/error.hpp"

namespace farside::spec {

/// What `Event::require` throws. Any other exception from a specification is its own fault.
class BrokenDuty : public UsageError {
 public:
  using UsageError::UsageError;
};

}  // namespace farside::spec
