#pragma once

// Calling a chain from other nodes.

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string_view>

#include "farside/chain/call.hpp"
#include "farside/chain/grant.hpp"
#include "farside/object.hpp"

namespace farside::chain {

class Program;

/// The limits of a Service. Its calls travel by an Rpc, so no memory is reserved for them.
struct ServiceOptions {
  /// The node that installs the chain.
  Rank server = 0;
  /// Limits on the program's arguments, up to 64 KiB, and on its longest reply, up to 16 MiB.
  std::size_t max_call_bytes = 256;
  std::size_t max_reply_bytes = 4096;
  /// The calls that one thread may have under way, up to 64.
  std::size_t depth = 1;
  /// The steps that one call may take: see kDefaultStepBudget. Only the server's value counts.
  std::uint64_t step_budget = kDefaultStepBudget;
  /// Empty means every node.
  Ranks participants = {};
};

/// A chain on one node that any thread of any participant calls, in one round trip. Each calling
/// thread has an instance of its own, so callers share only the grants.
///
/// A daemon on the server runs the software NIC until every participant has let go of this object.
/// It counts towards `max_threads`. If a caller dies, its call is dropped where it stands and the
/// others are served on. A check of a program that serves a chain is incomplete.
class Service {
 public:
  /// A posted call, for the thread that posted it.
  class Ticket {
   public:
    Ticket() = default;

   private:
    friend class Service;
    const void* caller_ = nullptr;
    std::uint64_t number_ = 0;
  };

  /// For the server, which keeps the program and the grants' owners while it serves. Throws
  /// UsageError for a borrowed grant. Any other node ignores `program` and `grants`.
  Service(Node& node, std::string_view name, const Program& program, const Grants& grants,
          const ServiceOptions& options = {}, Where where = Where::current());

  /// For a node that only calls.
  Service(Node& node, std::string_view name, const ServiceOptions& options = {},
          Where where = Where::current());

  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service();

  /// Throws CallError if this call fails, and PeerError if the server does.
  Reply call(std::span<const std::byte> arguments, Where where = Where::current());
  Reply call(std::initializer_list<Word> arguments = {}, Where where = Where::current()) {
    return call(std::as_bytes(std::span(arguments)), where);
  }

  /// Starts a call, for `collect` to finish. A thread's calls run in order. A reply is lost when
  /// the thread posts its `depth`-th later call, which first waits for that reply.
  Ticket post(std::span<const std::byte> arguments, Where where = Where::current());
  Ticket post(std::initializer_list<Word> arguments, Where where = Where::current()) {
    return post(std::as_bytes(std::span(arguments)), where);
  }

  /// Waits for the reply. Throws as `call` does, and UsageError for a reply that is no longer kept.
  void collect(Ticket ticket, Reply& reply, Where where = Where::current());

  /// The totals of all callers. A call is counted before it is answered. Only the server may ask.
  [[nodiscard]] Counts counts(Where where = Where::current()) const;

 private:
  struct State;

  Object object_;
  std::unique_ptr<State> state_;
};

}  // namespace farside::chain
