#pragma once

// The refinement check: each execution of the code must match one that the specification allows.

#include <map>

#include "spec/verify/call_context.hpp"
#include "spec/verify/series.hpp"
#include "spec/verify/specification_monitor.hpp"

namespace farside::spec {

/// Compares the object's code with its specification, for one client.
class Refinement {
 public:
  /// Borrows all four.
  Refinement(const Subject& subject, const VerifyOptions& options, const ClientProgram& client,
             const TimeLimit& time_limit);

  /// Collects the executions that the specification allows. A violation is the client's fault.
  /// Throws UsageError if the specification is at fault, or a method does not hand over to it.
  CheckReport run_specification();

  enum class Promises : std::uint8_t { kAll, kAcrossThreads };

  /// Runs the specification, and then matches each execution of the code with one of those. Returns
  /// nothing if the specification does not let the client finish.
  std::optional<CheckReport> compare(Promises promises);

  /// After a violation: true if it is of a promise about two calls of one thread.
  [[nodiscard]] bool broke_within_a_thread() const { return broke_within_a_thread_; }

 private:
  using Results = std::vector<std::vector<std::optional<Word>>>;

  /// Two accesses of the context, of which the first is promised to come before the second.
  using Promise = std::pair<std::size_t, std::size_t>;

  CheckReport explore(checker::Abstraction abstraction, const checker::Inspector& inspector,
                      bool explains);
  // In the guest.
  void run(Node& node) const;
  void run_thread(std::size_t thread, void* object) const;

  std::optional<std::string> find_mismatch(const model::Graph& graph);
  std::optional<Promise> first_broken(const model::Graph& graph, const CallContext::Order& promised,
                                      const CallContext::Order& kept, bool across_threads);
  [[nodiscard]] std::string describe_results() const;
  [[nodiscard]] std::string explain(Promise promise) const;

  const Subject& subject_;
  const VerifyOptions& options_;
  const ClientProgram& client_;
  const TimeLimit& time_limit_;
  CallContext context_;
  SpecificationMonitor monitor_;
  Promises promises_ = Promises::kAll;
  bool broke_within_a_thread_ = false;
  /// For each set of results, the weakest orders that the specification allows with it.
  std::map<Results, std::vector<CallContext::Order>> allowed_;

  // Of the execution that is being inspected.
  Results results_;
  CallContext::Moments moments_;
};

}  // namespace farside::spec
