#pragma once

// The readers of a file's parts. Each leaves the cursor after its part, or throws a `SyntaxError`.

#include "litmus/parse/test_builder.hpp"

namespace farside::litmus::syntax {

/// `{ x@0=1; 0:r0=2; }`. The threads must be known.
void read_declarations(Cursor& cursor, TestBuilder& builder);

/// `P0@0 | P1@1 ;`
void read_threads(Cursor& cursor, TestBuilder& builder);

/// The rows of the table.
void read_rows(Cursor& cursor, TestBuilder& builder);

/// One cell that is not empty.
model::Statement read_rdma_statement(Cursor& cursor, TestBuilder& builder, model::ThreadId thread);
model::Statement read_x86_statement(Cursor& cursor, TestBuilder& builder, model::ThreadId thread);

/// The `1:` or `P1:` before a register.
model::ThreadId read_thread_prefix(Cursor& cursor, const TestBuilder& builder);
/// `1:r0`, `x` or `[x]`.
Item read_item(Cursor& cursor, TestBuilder& builder);

/// `locations`, `filter` and the condition, to the end of the file.
void read_question(Cursor& cursor, TestBuilder& builder);
bool starts_question(const Cursor& cursor);

}  // namespace farside::litmus::syntax
