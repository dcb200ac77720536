// All-reduces on a Group with the default options. Run it with `farside run`.

#include "farside/objects/group.hpp"

#include "farside/core.hpp"
#include "reduce.hpp"

namespace {

struct GroupSide {
  farside::Group group;

  void sum(std::span<double> data) { group.all_reduce(data, farside::Sum()); }
};

}  // namespace

int main(int argc, char** argv) {
  return farside::run([&](farside::Node& node) {
    GroupSide side{{node, "group"}};
    farside::cli::bench::time_all_reduce(side, node.rank(), node.size(), {argv, argv + argc});
  });
}
