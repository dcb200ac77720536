#include <fmt/core.h>

#include <array>

#include "litmus/parse/parse.hpp"
#include "litmus/parse/sections.hpp"

namespace farside::litmus::syntax {
namespace {

using model::Statement;
using Is = Statement::Kind;

/// By node: the fewest operations that any path has left unpolled.
using Unpolled = std::array<int, kMaxNodes>;

struct Branch {
  Token opening;
  Unpolled other_path;
  bool has_else = false;
};

void follow_branch(Is kind, const Token& place, std::vector<Branch>& open, Unpolled& unpolled) {
  if (kind == Is::kIf) return open.push_back({place, unpolled});
  if (open.empty()) fail(place, "this '}' closes no 'if'");
  Branch& branch = open.back();
  if (kind == Is::kElse) {
    if (branch.has_else) fail(place, "this 'if' has an 'else' already");
    branch.has_else = true;
    return unpolled.swap(branch.other_path);
  }
  for (std::size_t node = 0; node < kMaxNodes; ++node) {
    unpolled[node] = std::min(unpolled[node], branch.other_path[node]);
  }
  open.pop_back();
}

bool is_posted(std::span<const Statement> statements, std::uint32_t tag) {
  return std::ranges::any_of(statements, [&](const Statement& statement) {
    return statement.kind != Is::kWait && statement.tag == tag;
  });
}

/// Checks a thread's branches, polls and waits. `places` has each statement's first token.
void check_flow(const Test& test, model::ThreadId thread, std::span<const Token> places) {
  const std::span<const Statement> statements = test.script.threads[thread].statements;
  std::vector<Branch> open;
  Unpolled unpolled = {};
  for (std::size_t index = 0; index < statements.size(); ++index) {
    const Statement& statement = statements[index];
    const Is kind = statement.kind;
    if (kind == Is::kIf || kind == Is::kElse || kind == Is::kEndIf) {
      follow_branch(kind, places[index], open, unpolled);
    } else if (statement.remote != model::kNone || kind == Is::kGlobalFence) {
      ++unpolled[test.script.peer_of(statement)];
    } else if (kind == Is::kPoll && --unpolled[statement.peer] < 0) {
      fail(places[index], fmt::format("nothing to poll: P{} can get here with no unpolled put, "
                                      "get or atomic to node {}",
                                      thread, statement.peer));
    } else if (kind == Is::kWait && !is_posted(statements, statement.tag)) {
      fail(places[index], fmt::format("nothing to wait for: no operation of P{} has the tag '{}'",
                                      thread, test.tag_names[statement.tag]));
    }
  }
  if (!open.empty()) fail(open.back().opening, "this 'if' has no closing '}'");
}

/// Where each cell of a thread starts, empty cells aside.
using Column = std::vector<Cursor>;

bool ends_cell(const Cursor& cursor, std::size_t ahead = 0) {
  return cursor.peek(ahead).is("|") || cursor.peek(ahead).is(";");
}

/// The `;` of x86's `lock; xchg` ends no row.
void skip_cell(Cursor& cursor, const TestBuilder& builder) {
  if (!builder.is_rdma() && cursor.accept("lock")) cursor.accept(";");
  while (!ends_cell(cursor) && !cursor.peek().is_end()) cursor.take();
}

void split_row(Cursor& cursor, const TestBuilder& builder, std::vector<Column>& columns) {
  const Token& start = cursor.peek();
  std::size_t cells = 0;
  do {
    const bool is_empty = ends_cell(cursor) || (cursor.peek().is("nop") && ends_cell(cursor, 1));
    if (!is_empty && cells < columns.size()) {
      columns[cells].push_back(cursor);
      check_limit(cursor.peek(), columns[cells].size(), kMaxStatements, "statements in a thread");
    }
    skip_cell(cursor, builder);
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

void read_column(const Column& column, TestBuilder& builder, model::ThreadId thread) {
  const auto read = builder.is_rdma() ? read_rdma_statement : read_x86_statement;
  std::vector<Token> places;
  for (Cursor cell : column) {
    places.push_back(cell.peek());
    builder.test.script.threads[thread].statements.push_back(read(cell, builder, thread));
    if (!ends_cell(cell)) cell.fail_expecting("'|' or ';' after the instruction");
  }
  if (builder.is_rdma()) check_flow(builder.test, thread, places);
}

}  // namespace

void read_threads(Cursor& cursor, TestBuilder& builder) {
  std::vector<model::Script::Thread>& threads = builder.test.script.threads;
  do {
    const Token& name = cursor.peek();
    check_limit(name, threads.size() + 1, kMaxThreads, "threads");
    if (!is_numbered(name.text, "P") || number_in(name.text) != threads.size()) {
      cursor.fail_expecting(fmt::format("the heading P{}", threads.size()));
    }
    cursor.take();
    if (builder.is_rdma() && !cursor.accept("@")) {
      fail(name, fmt::format("{} has no node: write P{}@NODE", name.quoted(), threads.size()));
    }
    threads.push_back({.node = builder.is_rdma() ? cursor.node() : 0});
  } while (cursor.accept("|"));
  if (!cursor.accept(";")) cursor.fail_expecting("'|' or ';' in the heading");
  builder.test.register_names.resize(threads.size());
}

void read_rows(Cursor& cursor, TestBuilder& builder) {
  std::vector<Column> columns(builder.test.script.threads.size());
  while (!starts_question(cursor)) split_row(cursor, builder, columns);
  for (model::ThreadId thread = 0; thread < columns.size(); ++thread) {
    read_column(columns[thread], builder, thread);
  }
}

}  // namespace farside::litmus::syntax
