#pragma once

#include <string>

namespace farside::chain {

class Program;

/// Each queue's requests as they are first posted, decoded from their bytes, with their source
/// lines and the fields of other requests that they edit.
[[nodiscard]] std::string disassemble(const Program& program);

/// The same as a picture, in Graphviz's DOT language.
[[nodiscard]] std::string draw(const Program& program);

}  // namespace farside::chain
