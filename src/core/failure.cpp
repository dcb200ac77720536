// Listing, acknowledging and causing failures.

#include <fmt/core.h>

#include <algorithm>

#include "core/host.hpp"
#include "core/misuse.hpp"
#include "farside/node.hpp"

namespace farside {

Ranks Node::failed_ranks() const {
  host_.check_origin();
  return host_.failed_ranks();
}

Ranks Node::shut_out_ranks(Rank host, Where where) const {
  host_.check_origin();
  core::check_rank(*this, host, where);
  return host_.shut_out_ranks(host);
}

void Node::look_for_failure(Peers ranks, Where where) const {
  for (const Rank rank : ranks) core::check_rank(*this, rank, where);
  host_.check_health(ranks);
}

void Node::look_for_failure(Rank rank, Where where) const { look_for_failure(Peers{rank}, where); }

void Node::acknowledge(Rank rank, Where where) {
  core::check_rank(*this, rank, where);
  host_.check_health({rank_});
  if (!std::ranges::binary_search(failed_ranks(), rank)) {
    core::misuse(where, fmt::format("rank {} has not failed; acknowledge one of failed_ranks(), or "
                                    "evict it",
                                    rank));
  }
  host_.acknowledge(rank);
}

Ranks Node::acknowledge_failures() {
  Ranks failed = failed_ranks();
  host_.check_health({rank_});
  for (const Rank rank : failed) host_.acknowledge(rank);
  return failed;
}

void Node::evict(Rank rank, Where where) {
  core::check_rank(*this, rank, where);
  if (rank == rank_) core::misuse(where, "a node cannot evict itself; throw, or call Job::fail");
  host_.evict(rank, where);
}

}  // namespace farside
