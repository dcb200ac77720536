#pragma once

#include <memory>

#include "fabric/fabric.hpp"

namespace farside::fabric::shm {

/// Opens the fabric for processes on one machine, each of which maps the others' segments.
std::unique_ptr<Fabric> open(Control& control);

}  // namespace farside::fabric::shm
