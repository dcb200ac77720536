#pragma once

// The readers of a file's parts. Each leaves the cursor after its part, or throws a `Fault`.

#include "litmus/parse/draft.hpp"

namespace farside::litmus::syntax {

/// `{ x@0=1; 0:r0=2; }`. The threads must be known.
void read_declarations(Cursor& cursor, Draft& draft);

/// `P0@0 | P1@1 ;`
void read_threads(Cursor& cursor, Draft& draft);

/// The rows of the table.
void read_rows(Cursor& cursor, Draft& draft);

/// One cell that is not empty.
model::Statement read_rdma_statement(Cursor& cursor, Draft& draft, model::ThreadId thread);
model::Statement read_x86_statement(Cursor& cursor, Draft& draft, model::ThreadId thread);

model::Expression read_expression(Cursor& cursor, Draft& draft, model::ThreadId thread);
/// An expression with no comparison outside parentheses.
model::Expression read_sum(Cursor& cursor, Draft& draft, model::ThreadId thread);
std::optional<model::Expression::Term::Kind> read_comparison(Cursor& cursor);

/// Checks a thread's branches, polls and waits. `places` has each statement's first token.
void check_flow(const Test& test, model::ThreadId thread, std::span<const Token> places);

/// The `1:` or `P1:` before a register.
model::ThreadId read_owner(Cursor& cursor, const Draft& draft);
/// `1:r0`, `x` or `[x]`.
Item read_item(Cursor& cursor, Draft& draft);

/// `locations`, `filter` and the condition, to the end of the file.
void read_question(Cursor& cursor, Draft& draft);
bool starts_question(const Cursor& cursor);

}  // namespace farside::litmus::syntax
