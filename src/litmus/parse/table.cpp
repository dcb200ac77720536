#include <fmt/core.h>

#include "litmus/parse/parse.hpp"
#include "litmus/parse/sections.hpp"

namespace farside::litmus::syntax {
namespace {

/// Where each cell of a thread starts, empty cells aside.
using Column = std::vector<Cursor>;

bool ends_cell(const Cursor& cursor, std::size_t ahead = 0) {
  return cursor.peek(ahead).is("|") || cursor.peek(ahead).is(";");
}

/// The `;` of x86's `lock; xchg` ends no row.
void skip_cell(Cursor& cursor, const Draft& draft) {
  if (!draft.is_rdma() && cursor.accept("lock")) cursor.accept(";");
  while (!ends_cell(cursor) && !cursor.peek().is_end()) cursor.take();
}

void split_row(Cursor& cursor, const Draft& draft, std::vector<Column>& columns) {
  const Token& start = cursor.peek();
  std::size_t cells = 0;
  do {
    const bool is_empty = ends_cell(cursor) || (cursor.peek().is("nop") && ends_cell(cursor, 1));
    if (!is_empty && cells < columns.size()) {
      columns[cells].push_back(cursor);
      check_limit(cursor.peek(), columns[cells].size(), kMaxStatements, "statements in a thread");
    }
    skip_cell(cursor, draft);
    ++cells;
  } while (cursor.accept("|"));
  if (!cursor.accept(";")) {
    fail(start, fmt::format("expected a row that ends with ';', or a condition; found {}",
                            start.quoted()));
  }
  if (cells != columns.size()) {
    fail(start, fmt::format("ragged table: this row has {} cell{} and the heading has {}; cells "
                            "are separated by '|', and every row ends with ';'",
                            cells, cells == 1 ? "" : "s", columns.size()));
  }
}

void read_column(const Column& column, Draft& draft, model::ThreadId thread) {
  const auto read = draft.is_rdma() ? read_rdma_statement : read_x86_statement;
  std::vector<Token> places;
  for (Cursor cell : column) {
    places.push_back(cell.peek());
    draft.test.script.threads[thread].statements.push_back(read(cell, draft, thread));
    if (!ends_cell(cell)) cell.fail_expecting("'|' or ';' after the instruction");
  }
  if (draft.is_rdma()) check_flow(draft.test, thread, places);
}

}  // namespace

void read_threads(Cursor& cursor, Draft& draft) {
  std::vector<model::Script::Thread>& threads = draft.test.script.threads;
  do {
    const Token& name = cursor.peek();
    check_limit(name, threads.size() + 1, kMaxThreads, "threads");
    if (!is_numbered(name.text, "P") || number_in(name.text) != threads.size()) {
      cursor.fail_expecting(fmt::format("the heading P{}", threads.size()));
    }
    cursor.take();
    if (draft.is_rdma() && !cursor.accept("@")) {
      fail(name, fmt::format("{} has no node: write P{}@NODE", name.quoted(), threads.size()));
    }
    threads.push_back({.node = draft.is_rdma() ? cursor.node() : 0});
  } while (cursor.accept("|"));
  if (!cursor.accept(";")) cursor.fail_expecting("'|' or ';' in the heading");
  draft.test.register_names.resize(threads.size());
}

void read_rows(Cursor& cursor, Draft& draft) {
  std::vector<Column> columns(draft.test.script.threads.size());
  while (!starts_question(cursor)) split_row(cursor, draft, columns);
  for (model::ThreadId thread = 0; thread < columns.size(); ++thread) {
    read_column(columns[thread], draft, thread);
  }
}

}  // namespace farside::litmus::syntax
