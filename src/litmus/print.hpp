#pragma once

// Writes a test back as a litmus file.

#include <string>

#include "litmus/test.hpp"

namespace farside::litmus {

/// The test as a file with an aligned table, which parses to a test with the same meaning.
std::string print(const Test& test);

/// One cell of the thread's column, in the test's own dialect.
std::string statement_text(const Test& test, model::ThreadId thread,
                           const model::Statement& statement);

}  // namespace farside::litmus
