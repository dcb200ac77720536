#pragma once

#include <array>
#include <optional>
#include <vector>

#include "objects/memory/allocator/results.hpp"
#include "objects/stores/kv/search.hpp"

namespace farside::kv {

/// Searches whose gets are posted together.
struct SearchGroup {
  struct Member {
    std::size_t number = 0;  ///< Of its key, in the batch.
    Search search;
    LocalSpan<Word> result;  ///< Where its get lands.
  };

  std::vector<Member> members;
  std::vector<Member*> active;
  std::vector<Member*> idle;
  allocator::Results results;
  Work work;
};

/// One thread's working memory. It holds nothing from one call of the store to the next.
struct Scratch {
  /// For when a call has thrown, since the operations that it has abandoned may still land.
  void abandon_results() {
    results = {};
    for (SearchGroup& group : groups) group.results = {};
  }

  RecordScratch records;
  Search search;
  allocator::Results results;         ///< Of a write's atomics.
  std::array<SearchGroup, 2> groups;  ///< One is examined while the other's gets are under way.
};

}  // namespace farside::kv
