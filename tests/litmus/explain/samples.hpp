#pragma once

#include <filesystem>
#include <fstream>
#include <string>

#include "litmus/explain/explain.hpp"
#include "litmus/parse/parse.hpp"
#include "support/files.hpp"

namespace farside::litmus {

using testing::contents_of;

inline std::filesystem::path corpus() { return FARSIDE_SOURCE_DIR "/tests/litmus/corpus"; }

inline Test corpus_test(const std::string& name) {
  return parse(contents_of(corpus() / "rdma" / (name + ".litmus")));
}

inline Explanation explained(const Test& test) {
  base::Budget budget;
  return explain(test, budget);
}

inline bool is_closed(const Reasons& cycle) {
  for (std::size_t index = 0; index < cycle.size(); ++index) {
    if (cycle[index].to != cycle[(index + 1) % cycle.size()].from) return false;
  }
  return cycle.size() >= 2;
}

/// As in "po rf po rb".
inline std::string edges_of(const Reasons& cycle) {
  std::string edges;
  for (const Reason& reason : cycle) edges += (edges.empty() ? "" : " ") + reason.edge;
  return edges;
}

}  // namespace farside::litmus
