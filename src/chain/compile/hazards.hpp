#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "chain/compile/code.hpp"
#include "chain/compile/layout.hpp"

namespace farside::chain::compiler {

/// The bytes that something may read and write.
struct Footprint {
  std::vector<Span> reads{};
  std::vector<Span> writes{};
};

[[nodiscard]] Footprint footprint_of(const Move& move);
[[nodiscard]] Footprint footprint_of(const wqe::Request& request, const Layout& layout);

/// Remembers, for each byte, the phases that last read and wrote it.
class Hazards {
 public:
  /// The first phase in which nothing recorded so far conflicts with `footprint`.
  [[nodiscard]] std::size_t earliest(const Footprint& footprint);

  void record(const Footprint& footprint, std::size_t phase);

 private:
  /// The first phases that may read, and write, a run of bytes.
  struct Free {
    std::size_t to_read = 0;
    std::size_t to_write = 0;
  };

  template <class Visit>
  void for_each_run(const std::vector<Span>& spans, Visit visit);

  std::map<Address, Free> runs_{{0, Free{0, 0}}};  ///< Each reaches up to the next.
};

}  // namespace farside::chain::compiler
