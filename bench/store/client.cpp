// YCSB on KvStore, arranged as for Redis: node 0 is the only client, and node 1 the only host. With
// a depth above 1, the gets among that many operations are one call, and the puts are another.
//
//   farside run -n 2 store_client ycsb-a-zipfian MILLISECONDS DEPTH

#include <iostream>

#include "loading.hpp"

namespace farside::cli::bench {
namespace {

void perform_singly(KvStore& store, std::span<const Operation> operations) {
  std::string value;
  for (const auto& [record, is_put] : operations) {
    if (is_put) {
      store.put(record.key(), record.value());
    } else {
      validate(store.get(record.key(), value) && value == record.value(), "a get was wrong");
    }
  }
}

void perform_together(KvStore& store, std::span<const Operation> operations) {
  std::vector<std::string_view> keys;
  std::vector<std::string_view> expected;
  std::vector<KvStore::Entry> entries;
  for (const auto& [record, is_put] : operations) {
    if (is_put) {
      entries.emplace_back(record.key(), record.value());
    } else {
      keys.push_back(record.key());
      expected.push_back(record.value());
    }
  }
  validate(std::ranges::equal(store.get_many(keys), expected, std::equal_to()), "a get was wrong");
  store.put_many(entries);
}

Result measure_row(KvStore& store, std::string_view row, Budget budget, std::size_t depth) {
  const std::vector<Operation> stream = stream_of(row);
  const Word run = run_for(depth);
  std::size_t next = 0;
  const auto perform = [&](Word runs) {
    const std::size_t size = depth == 1 ? run : depth;
    for (Word done = 0; done < runs * run; done += size, next = (next + size) % stream.size()) {
      (depth == 1 ? perform_singly : perform_together)(store,
                                                       std::span(stream).subspan(next, size));
    }
  };
  return for_one_operation(measure(perform, budget), 1, run);
}

}  // namespace
}  // namespace farside::cli::bench

int main(int argc, char** argv) {
  namespace bench = farside::cli::bench;
  return farside::run([&](farside::Node& node) {
    if (argc != 4) throw farside::UsageError("expected the arguments ROW MILLISECONDS DEPTH");
    farside::KvOptions options = bench::options_for(bench::kKeys, 1);
    options.hosts = {1};
    farside::KvStore store(node, "store", options);
    farside::Barrier loaded(node, "loaded");
    const farside::Region<farside::Word> done(node, "done");
    bench::pin(node.rank());
    if (node.rank() == 1) bench::load(store, bench::kKeys, 0, 1);
    loaded.arrive_and_wait();
    if (node.rank() == 1) {
      return bench::sleep_until_done([&] {
        node.check_alive();
        return done.local().load() != 0;
      });
    }
    const bench::Budget budget(std::stoi(argv[2]));
    std::cout << to_json(bench::measure_row(store, argv[1], budget, std::stoul(argv[3]))) << '\n';
    node.put(done.on(1), 1);
  });
}
