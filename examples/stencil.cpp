// Heat spreads over a plate from two hot spots. Each node computes a band of rows and, after every
// step, puts its edge rows into its neighbours' halos. Node 0 checks the result against a serial
// run.
//
//   farside run -n 4 stencil
//   farside check -n 2 stencil small

#include <algorithm>
#include <array>
#include <cmath>
#include <farside/farside.hpp>
#include <iostream>
#include <span>
#include <string_view>
#include <vector>

namespace {

constexpr std::size_t kFullColumns = 64;
constexpr std::size_t kFullRows = 32;

struct Size {
  std::size_t rows;
  int steps;
};

// The physics. A Row is an array of doubles. Rows are numbered from 1; the frame around the plate
// stays cold.

/// On the full plate.
bool is_hot(std::size_t y, std::size_t x) {
  return (y >= 8 && y < 16 && x >= 12 && x < 24) || (y >= 18 && y < 26 && x >= 40 && x < 50);
}

template <class Row>
Row initial_row(std::size_t y, Size size) {
  Row row = {};
  for (std::size_t x = 1; x + 1 < row.size(); ++x) {
    if (is_hot(y * kFullRows / size.rows, x * kFullColumns / row.size())) row[x] = 100;
  }
  return row;
}

/// One step for all rows but the first and the last, which are only read.
template <class Row>
void diffuse(std::span<const Row> now, std::span<Row> next) {
  for (std::size_t y = 1; y + 1 < now.size(); ++y) {
    for (std::size_t x = 1; x + 1 < now[y].size(); ++x) {
      const double around = now[y - 1][x] + now[y + 1][x] + now[y][x - 1] + now[y][x + 1];
      next[y][x] = now[y][x] + 0.1 * (around - 4 * now[y][x]);
    }
  }
}

template <class Row>
std::vector<Row> serial_run(Size size) {
  std::vector<Row> now(size.rows + 2);
  std::vector<Row> next(size.rows + 2);
  for (std::size_t y = 1; y <= size.rows; ++y) now[y] = initial_row<Row>(y, size);
  for (int step = 0; step < size.steps; ++step) {
    diffuse<Row>(now, next);
    now.swap(next);
  }
  return {now.begin() + 1, now.end() - 1};
}

// The same across nodes.

/// A node's share of the plate. It keeps them at 1 to `rows`, between halos at 0 and `rows + 1`.
struct Band {
  std::size_t above;  ///< Rows that lower ranks have.
  std::size_t rows;
};

/// Returns the whole plate on node 0, and nothing on the others.
template <class Row>
std::vector<Row> parallel_run(farside::Node& node, Size size) {
  const auto band_of = [&](farside::Rank rank) {
    const std::size_t above = size.rows * rank / node.size();
    return Band{above, size.rows * (rank + 1) / node.size() - above};
  };
  const farside::Rank me = node.rank();
  const Band band = band_of(me);
  const std::size_t room = band_of(node.size() - 1).rows + 2;  // the last band is the tallest

  farside::Region<Row> even(node, "even", room);
  farside::Region<Row> odd(node, "odd", room);
  farside::Barrier stepped(node, "stepped");
  farside::Region<Row>* now = &even;
  farside::Region<Row>* next = &odd;

  // The barrier waits for the puts, so they need no wait of their own.
  const auto exchange_halos = [&](const farside::Region<Row>& grid) {
    if (me > 0) node.put(grid.on(me - 1, band_of(me - 1).rows + 1), grid.local(1));
    if (me + 1 < node.size()) node.put(grid.on(me + 1, 0), grid.local(band.rows));
    stepped.arrive_and_wait();
  };

  for (std::size_t y = 1; y <= band.rows; ++y) {
    now->local(y).store(initial_row<Row>(band.above + y, size));
  }
  exchange_halos(*now);
  for (int step = 0; step < size.steps; ++step) {
    diffuse<Row>(now->local_span().view().first(band.rows + 2), next->local_span().view());
    exchange_halos(*next);
    std::swap(now, next);
  }

  // The other nodes may finish now: their memory stays until node 0 lets go of it.
  if (me != 0) return {};
  std::vector<Row> plate(size.rows);
  for (farside::Rank rank = 0; rank < node.size(); ++rank) {
    const Band theirs = band_of(rank);
    node.read(std::span(plate).subspan(theirs.above), now->span_on(rank).subspan(1, theirs.rows));
  }
  return plate;
}

template <class Row>
void draw(std::span<const Row> plate) {
  constexpr std::string_view kShades = " .:-=+*#%@";
  double hottest = 0;
  for (const Row& row : plate) hottest = std::max(hottest, std::ranges::max(row));
  for (std::size_t y = 0; y < plate.size(); y += 2) {  // a character is twice as tall as wide
    for (const double heat : plate[y]) {
      std::cout << kShades[std::lround(heat / hottest * (kShades.size() - 1))];
    }
    std::cout << '\n';
  }
}

/// Adds rows if there are more nodes.
template <std::size_t kColumns>
void simulate(farside::Node& node, Size size) {
  using Row = std::array<double, kColumns>;
  size.rows = std::max<std::size_t>(size.rows, node.size());
  const std::vector<Row> plate = parallel_run<Row>(node, size);
  if (node.rank() != 0) return;

  farside::expect(plate == serial_run<Row>(size), "every cell equals the serial run's");
  draw<Row>(plate);
  std::cout << size.steps << " steps on " << size.rows << " x " << kColumns << " cells, "
            << node.size() << " node(s) on " << node.fabric()
            << ": every cell equals the serial run's\n";
}

}  // namespace

int main(int argc, char** argv) {
  const bool small = argc == 2 && std::string_view(argv[1]) == "small";
  if (argc != 1 && !small) {
    std::cerr << "usage: stencil [small]\n";
    return 2;
  }
  return farside::run([small](farside::Node& node) {
    if (small) return simulate<4>(node, {.rows = 4, .steps = 2});
    simulate<kFullColumns>(node, {.rows = kFullRows, .steps = 200});
  });
}
