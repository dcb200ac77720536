#pragma once

#include <cstdio>
#include <farside/farside.hpp>
#include <string>
#include <string_view>

using farside::Node;
using farside::Region;
using farside::Word;

/// Runs `body` on a job of `nodes` nodes, and tells it whether the argument `repaired` was given.
inline int run_example(int argc, char** argv, farside::Rank nodes, void (*body)(Node&, bool)) {
  const bool repaired = argc == 2 && std::string_view(argv[1]) == "repaired";
  if (argc > 1 && !repaired) {
    std::fprintf(stderr, "usage: %s [repaired]\n", argv[0]);
    return 2;
  }
  return farside::run([=](Node& node) {
    if (node.size() != nodes) {
      throw farside::UsageError("this example needs -n " + std::to_string(nodes));
    }
    body(node, repaired);
  });
}
