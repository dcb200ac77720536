#pragma once

// Specifications: writing one, handing over to it, and checking an object against it.
// docs/specifications.md is the reference.

#include "farside/spec/library.hpp"
#include "farside/spec/perform.hpp"
#include "farside/spec/specification.hpp"
#include "farside/spec/stamp.hpp"
#include "farside/spec/verify.hpp"
