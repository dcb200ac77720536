#pragma once

// The whole public API.

#include "farside/core.hpp"
