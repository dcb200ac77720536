// How RangeStore's costs grow with its size. For each size the host fills an empty store with
// scattered keys, and then a std::map with the same; another node then scans 50 entries.
//
//   farside run -n 2 range_growth [--ascending] [--no-map] 100000 1000000 10000000
//
// Given the name of a row of bench/compare instead, it prints that one figure for 10 million keys.

#include <fstream>
#include <iomanip>
#include <iostream>
#include <map>
#include <memory_resource>
#include <numeric>
#include <span>

#include "client.hpp"

namespace farside::cli::bench {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;

constexpr Word kMostKeys = 100'000'000;
constexpr Word kKeysOfARow = 10'000'000;
constexpr Word kScanLength = 50;
constexpr Word kWarmScans = 10'000;

struct Flags {
  bool is_ascending = false;  ///< Rather than scattered.
  bool has_map = true;
};

struct PutTimes {
  double mean = 0;
  double worst = 0;
};

struct ScanBytes {
  Word cold = 0;
  Word warm = 0;
};

std::vector<Word> numbers_below(Word keys, bool is_ascending) {
  std::vector<Word> numbers(keys);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (!is_ascending) std::ranges::shuffle(numbers, std::mt19937_64(keys));
  return numbers;
}

double resident_megabytes() {
  std::ifstream facts("/proc/self/status");
  for (std::string word; facts >> word && word != "VmRSS:";) {
  }
  double kibibytes = 0;
  validate(static_cast<bool>(facts >> kibibytes), "/proc/self/status has no VmRSS");
  return kibibytes * 1024 / 1e6;
}

/// Each time includes a reading of the clock.
template <class Put>
PutTimes time_puts(std::span<const Word> numbers, Put put) {
  const auto start = std::chrono::steady_clock::now();
  auto last = start;
  Microseconds worst{};
  for (const Word number : numbers) {
    put(Record(number));
    const auto now = std::chrono::steady_clock::now();
    worst = std::max<Microseconds>(worst, now - std::exchange(last, now));
  }
  return {Microseconds(last - start).count() / static_cast<double>(numbers.size()), worst.count()};
}

PutTimes time_store(RangeStore& store, std::span<const Word> numbers) {
  return time_puts(numbers, [&](const Record& record) { perform(store, {record, 0}); });
}

/// The map at its fastest: a node holds the key and the value, and comes from an arena.
PutTimes time_map(std::span<const Word> numbers) {
  struct Key {
    std::array<char, kKeyBytes> bytes;
    bool operator<(const Key& other) const {
      return std::memcmp(bytes.data(), other.bytes.data(), kKeyBytes) < 0;
    }
  };
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::map<Key, Record> map(&arena);
  return time_puts(numbers, [&](const Record& record) {
    Key key{};
    record.key().copy(key.bytes.data(), kKeyBytes);
    map.emplace(key, record);
  });
}

ScanBytes bytes_of_scans(Node& node, RangeStore& store, Word keys) {
  std::mt19937_64 random(keys);
  const auto mean_of = [&](Word scans) {
    const Counters before = node.counters();
    for (Word done = 0; done < scans; ++done) {
      perform(store, {Record(random() % (keys - kScanLength)), kScanLength});
    }
    return (node.counters() - before).bytes_got / scans;
  };
  return {.cold = mean_of(1), .warm = mean_of(kWarmScans)};
}

void report(Node& node, Word keys, Flags flags) {
  RangeStore store(node, "store" + std::to_string(keys), range_options_for(keys));
  Region<ScanBytes> fetched(node, "fetched");
  Barrier barrier(node, "barrier");
  PutTimes ours;
  PutTimes theirs;
  double megabytes = 0;
  if (node.rank() == 1) {
    const std::vector<Word> numbers = numbers_below(keys, flags.is_ascending);
    const double before = resident_megabytes();
    ours = time_store(store, numbers);
    megabytes = resident_megabytes() - before;
    if (flags.has_map) theirs = time_map(numbers);
  }
  barrier.arrive_and_wait();
  if (node.rank() == 0) node.put(fetched.on(1), bytes_of_scans(node, store, keys));
  barrier.arrive_and_wait();
  if (node.rank() != 1) return;
  const ScanBytes bytes = fetched.local().load();
  const auto cells = [&](double of_store, double of_map) {
    std::cout << std::fixed << std::setprecision(2) << of_store << " | ";
    (flags.has_map ? std::cout << of_map : std::cout << '-') << " | ";
  };
  std::cout << "| " << keys << " | ";
  cells(ours.mean, theirs.mean);
  cells(ours.worst / 1000, theirs.worst / 1000);
  std::cout << megabytes << " | " << bytes.cold << " | " << bytes.warm << " |\n" << std::flush;
}

void print_worst(const PutTimes& times) {
  const double worst = times.worst * 1000;
  std::cout << to_json({worst, worst, worst, 1, kKeysOfARow}) << '\n';
}

void report_row(Node& node, std::string_view row) {
  pin(node.rank());
  if (row == "range-worst-put-of-map") {
    if (node.rank() == 1) print_worst(time_map(numbers_below(kKeysOfARow, false)));
    return;
  }
  const bool is_scan = row == "range-first-scan";
  if (!is_scan && row != "range-worst-put") throw UsageError("there is no such row");
  RangeStore store(node, "store", range_options_for(kKeysOfARow));
  Barrier filled(node, "filled");
  PutTimes times;
  if (node.rank() == 1) times = time_store(store, numbers_below(kKeysOfARow, false));
  filled.arrive_and_wait();
  if (node.rank() != (is_scan ? 0 : 1)) return;
  if (!is_scan) return print_worst(times);
  std::cout << R"({"bytes": )" << bytes_of_scans(node, store, kKeysOfARow).cold << "}\n";
}

void report_all(Node& node, std::span<char*> sizes) {
  if (!sizes.empty() && std::string_view(sizes.front()).starts_with("range-")) {
    return report_row(node, sizes.front());
  }
  Flags flags;
  for (; !sizes.empty(); sizes = sizes.subspan(1)) {
    const std::string_view word = sizes.front();
    if (word == "--ascending") {
      flags.is_ascending = true;
    } else if (word == "--no-map") {
      flags.has_map = false;
    } else {
      break;
    }
  }
  if (sizes.empty()) throw UsageError("expected some numbers of keys");
  pin(node.rank());
  if (node.rank() == 1) {
    std::cout << "| keys | mean put, µs | `std::map` | worst put, ms | `std::map` "
                 "| memory, MB | bytes of a first scan | of later ones "
                 "|\n|---|---|---|---|---|---|---|---|\n";
  }
  for (const char* size : sizes) {
    const Word keys = std::strtoull(size, nullptr, 10);
    if (keys <= kScanLength || keys > kMostKeys) {
      throw UsageError("expected 51 to 100000000 keys, not " + std::string(size));
    }
    report(node, keys, flags);
  }
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  return farside::run([&](farside::Node& node) {
    farside::cli::bench::report_all(node, {argv + 1, argv + argc});
  });
}
