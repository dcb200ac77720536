#pragma once

// The ready-made chain that searches a HashTable or a List.

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "farside/chain/hash_table.hpp"
#include "farside/chain/program.hpp"
#include "farside/chain/runner.hpp"
#include "farside/chain/service.hpp"

namespace farside::chain {

/// How far a search of a list goes.
enum class Walk : std::uint8_t {
  kToMatch,  ///< It leaves its loop with `break`.
  kToEnd,    ///< It has no `break` at a match, and so visits every entry.
};

/// A chain that finds a key in a HashTable or a List, and the way to call it. The chain has one
/// read-only memory, "table". Copies are cheap, and threads may share one.
///
/// A get is linearizable with the writer's calls, and never waits for the writer. It starts again
/// only if the writer reclaims more than the table's `grace` meanwhile. The chain tries kMaxWalks
/// times in a call, and the client makes up to kMaxCalls calls before it throws ResourceError.
class Lookup {
 public:
  static constexpr int kMaxWalks = 3;
  static constexpr int kMaxCalls = 64;

  /// These throw UsageError for an option that is out of range.
  [[nodiscard]] static Lookup in_table(const TableOptions& options = {});
  [[nodiscard]] static Lookup in_list(const ListOptions& options = {}, Walk walk = Walk::kToMatch);

  [[nodiscard]] const Program& program() const;

  /// The arguments of a call. Throws UsageError for a key that is too long.
  [[nodiscard]] std::vector<std::byte> call_for(std::string_view key) const;

  /// Nothing if the key is absent. `runner` runs `program()`.
  [[nodiscard]] std::optional<std::string> get(Runner& runner, std::string_view key) const;

 private:
  friend class LookupService;
  struct State;
  explicit Lookup(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

struct LookupServiceOptions {
  /// The node that has the table's memory, and runs the chain.
  Rank server = 0;
  /// Empty means every node.
  Ranks participants = {};
};

/// A Lookup as a Service: any thread of any participant gets a value in one round trip. Nodes that
/// disagree on the table's options get an error. Clients can read all of the table's memory, old
/// values included, and one that sends a malformed call harms only its own answer.
class LookupService {
 public:
  /// For the server, which grants `{"table", memory}`. Throws UsageError as HashTable() does.
  LookupService(Node& node, std::string_view name, const Lookup& lookup, const Grant& table,
                const LookupServiceOptions& options = {}, Where where = Where::current());

  /// For a node that only calls.
  LookupService(Node& node, std::string_view name, const Lookup& lookup,
                const LookupServiceOptions& options = {}, Where where = Where::current());

  /// Nothing if the key is absent. Throws PeerError if the server has failed.
  [[nodiscard]] std::optional<std::string> get(std::string_view key,
                                               Where where = Where::current());

  /// The underlying service, for its counts or for calls that are packed by hand.
  [[nodiscard]] Service& service() { return service_; }

 private:
  Object object_;
  Lookup lookup_;
  Service service_;
};

}  // namespace farside::chain
