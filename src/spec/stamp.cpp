#include "farside/spec/stamp.hpp"

#include <fmt/core.h>

#include <array>
#include <string_view>

namespace farside::spec {
namespace {

struct Row {
  std::string_view name;
  /// Whether it stays before a later stamp, by Stamp::Kind: Y yes, s if the node is the same, - no.
  std::string_view preserved;
};

constexpr std::array<Row, 12> kTable = {{
    {"CR", "YYYYYYYYYYYY"},
    {"CW", "-YYY-YYYYYYY"},
    {"CAS", "YYYYYYYYYYYY"},
    {"MF", "YYYYYYYYYYYY"},
    {"WT", "YYYYYYYYYYYY"},
    {"NLR", "-----sssssss"},
    {"NRW", "------ssss-s"},
    {"NAR", "------ssssss"},
    {"NRR", "---------sss"},
    {"NLW", "---------s-s"},
    {"RF", "-----sssssss"},
    {"GF", "YYYYYYYYYYYY"},
}};

const Row& row_of(Stamp stamp) { return kTable[static_cast<std::size_t>(stamp.kind)]; }

}  // namespace

bool is_preserved(Stamp earlier, Stamp later) {
  const char entry = row_of(earlier).preserved[static_cast<std::size_t>(later.kind)];
  const bool same_node = earlier.node == later.node || later == GF;
  return entry == 'Y' || (entry == 's' && same_node);
}

std::string to_string(Stamp stamp) {
  if (stamp.node == Stamp::kEveryNode) return std::string(row_of(stamp).name);
  return fmt::format("{}({})", row_of(stamp).name, stamp.node);
}

}  // namespace farside::spec
