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

}  // namespace

void check_flow(const Test& test, model::ThreadId thread, std::span<const Token> places) {
  const std::span<const Statement> statements = test.script.threads[thread].statements;
  std::vector<Branch> open;
  Unpolled unpolled = {};
  for (std::size_t index = 0; index < statements.size(); ++index) {
    const Statement& statement = statements[index];
    const Is kind = statement.kind;
    if (kind == Is::kIf || kind == Is::kElse || kind == Is::kEndIf) {
      follow_branch(kind, places[index], open, unpolled);
    } else if (statement.remote != model::kNone) {
      ++unpolled[test.script.variables[statement.remote].home];
    } else if (kind == Is::kGlobalFence) {
      ++unpolled[statement.peer];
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

}  // namespace farside::litmus::syntax
