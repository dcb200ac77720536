#pragma once

// An edge between two stamps matters only through what it orders around the calls. So imagine a
// *probe* of every stamp before each call, and another after it. What an execution offers to any
// surrounding program is then which probes it puts before which, and no mapping from a
// specification's stamps to the code's events is needed.

#include <bitset>
#include <span>
#include <vector>

#include "check/inspect.hpp"
#include "farside/spec/stamp.hpp"
#include "model/consistency.hpp"
#include "spec/verify/clients.hpp"

namespace farside::spec {

/// The probes of one client. Probe p stands both before its call and after it.
class Probes {
 public:
  static constexpr std::size_t kMost = 512;

  using Set = std::bitset<kMost>;
  /// For each probe after a call, the probes before a call that come before it.
  using Order = std::vector<Set>;
  /// By thread: the moment before each of its calls, and the one after its last.
  using Moments = std::vector<std::vector<checker::Moment>>;

  struct Probe {
    std::size_t thread;
    std::size_t call;
    Stamp stamp;
  };

  /// Throws UsageError if the client has over `kMost`.
  static void check_size(const Script& client, Rank nodes);

  Probes(const Script& client, Rank nodes);

  [[nodiscard]] std::span<const Probe> all() const { return probes_; }

  /// What follows from program order and from the edges that the graph fixes, but for those of the
  /// operations that are `ignored`.
  Order order_in(const model::Graph& graph, const Moments& moments,
                 const std::vector<bool>& ignored = {});

  /// Exact and slow: also true if it follows from each flush order and atomic order.
  bool is_ordered(const model::Graph& graph, const Moments& moments, std::size_t before,
                  std::size_t after);

 private:
  /// An event of a call. Its stamp is an index into `stamps_`.
  struct Stamped {
    std::size_t thread;
    std::size_t call;
    std::size_t stamp;
    model::Point point;
  };

  /// In program order.
  [[nodiscard]] std::vector<Stamped> events_of_calls(const model::Graph& graph,
                                                     const Moments& moments) const;

  std::vector<Stamp> stamps_;
  std::vector<Probe> probes_;
  std::vector<std::size_t> first_call_;  ///< By thread: calls are numbered thread by thread.
  /// By call and then by stamp: the probes that are preserved before it, and those after it.
  std::vector<Set> preceding_;
  std::vector<std::vector<std::size_t>> following_;
  Order program_order_;

  model::Consistency consistency_;
  std::vector<Set> reaching_;  ///< By point.
};

}  // namespace farside::spec
