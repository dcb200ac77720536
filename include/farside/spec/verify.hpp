#pragma once

// Checking an object's code against its specification, for every small client.

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "farside/check.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {

/// One call that a client may make, on an object whose type is erased.
struct AnyMove {
  std::string name;
  Ranks callers;  ///< The ranks that may make it. Empty means every node.
  std::function<std::optional<Word>(void* object, Word value)> call;
};

/// One call that a client may make on a T.
template <class T>
struct Move : AnyMove {
  /// Calls `make(object)` or `make(object, value)`, where `value` is not 0 and differs for each
  /// call of a client. `make` returns nothing, or what the caller learns: a Word or an optional
  /// one. Only that is compared with the specification. A Work counts only if `make` waits for it.
  template <class Make>
  Move(std::string_view title, Make make, const Ranks& allowed = {});
};

/// The bound: all clients of this many nodes, with up to this many calls a thread.
struct VerifyOptions {
  Rank nodes = 3;
  int calls = 2;
  /// The rank of each of a client's threads. Empty means one on every node.
  Ranks threads = {};
  /// Ranks that the object treats alike, which is taken on trust. Of clients that differ only by
  /// swapping them, one is tried.
  Ranks alike = {};

  /// Holds the object to this specification in place of its own.
  const Specification* against = nullptr;
  /// Whether the object's parts run as their specifications, or else as their code.
  bool abstract_parts = true;

  /// The time limit for all clients together. Reaching it makes the verdict incomplete.
  std::optional<std::chrono::duration<double>> timeout = {};
};

struct VerifyReport {
  /// kVerified means up to the bound, and no further.
  Verdict verdict = Verdict::kVerified;
  /// The clients that were checked. One that misuses the object or may deadlock is skipped.
  std::uint64_t clients = 0;
  std::uint64_t executions = 0;  ///< Of the object's code.

  /// A small client that shows a broken promise, with one line for each thread, and its execution.
  std::vector<std::string> client = {};
  std::optional<Violation> violation = {};
  std::string cut_short = {};
};

/// The verdict in words, with the client, the execution and the broken promise if there is one.
std::string to_string(const VerifyReport& report);

/// An object of any type, as `verify` sees it.
struct Subject {
  /// Builds it under the given name.
  std::function<std::shared_ptr<void>(Node&, std::string_view)> build;
  std::vector<AnyMove> moves = {};
};

/// A T that is built as `T(node, name, arguments...)`.
template <class T, class... Arguments>
Subject subject(const std::vector<Move<T>>& moves, Arguments... arguments);

/// Checks an object against its specification. For each client within the bound, each execution of
/// its code must have the results of one that the specification allows, and must order whatever the
/// threads do around their calls at least as strongly as that one.
///
/// The verdict is incomplete if some move is in no client that can finish. Throws UsageError:
/// - for bad options, such as over 9 calls a thread;
/// - for over 1,000,000 clients, or one with over 512 / (6 * nodes + 2) calls;
/// - if the constructor throws, or the specification throws or makes a move's `expect` fail;
/// - if a method or a move uses memory and never hands over to the specification.
VerifyReport verify(const Subject& subject, const VerifyOptions& options = {});

}  // namespace farside::spec

#include "farside/spec/detail/verify.hpp"
