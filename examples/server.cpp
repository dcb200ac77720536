// A server that owns main and its threads, and keeps its data in other nodes' memory. Node 0 prices
// orders on a pool of threads, each an event loop with several lookups in flight. The other nodes
// only lend memory: they fill their shard of the catalogue and finish.
//
//   farside run -n 3 server
//   farside check -n 2 server small

#include <algorithm>
#include <atomic>
#include <exception>
#include <farside/farside.hpp>
#include <future>
#include <iostream>
#include <optional>
#include <string_view>
#include <thread>
#include <vector>

namespace {

using farside::Rank;
using farside::Word;

constexpr Rank kServer = 0;

struct Size {
  Word items;
  Word orders;
  int workers;
  std::size_t in_flight;  ///< Lookups of one worker.
};

constexpr Size kFull = {.items = 4096, .orders = 2000, .workers = 4, .in_flight = 8};
constexpr Size kSmall = {.items = 4, .orders = 2, .workers = 2, .in_flight = 2};

struct Item {
  Word id;
  Word price;
};

Word price_of(Word item) { return 100 + item % 900; }
Word item_of(Word order, const Size& size) { return order * 7919 % size.items; }

/// Items dealt out over the memory nodes. The server allocates none, unless it is alone.
class Catalogue {
 public:
  Catalogue(farside::Node& node, Word items)
      : hosts_(memory_nodes(node)),
        shards_(node, "catalogue", items / hosts_.size() + 1, {.hosts = hosts_}) {
    for (Word id = 0; id < items; ++id) {
      if (find(id).rank() == node.rank()) shards_.local(slot(id)).store({id, price_of(id)});
    }
    farside::Barrier(node, "catalogue filled").arrive_and_wait();
  }

  [[nodiscard]] farside::Remote<Item> find(Word id) const {
    return shards_.on(hosts_[id % hosts_.size()], slot(id));
  }

 private:
  static farside::Ranks memory_nodes(const farside::Node& node) {
    farside::Ranks ranks;
    for (Rank rank = 0; rank < node.size(); ++rank) {
      if (rank != kServer || node.size() == 1) ranks.push_back(rank);
    }
    return ranks;
  }

  [[nodiscard]] std::size_t slot(Word id) const { return id / hosts_.size(); }

  farside::Ranks hosts_;
  farside::Region<Item> shards_;
};

/// Stands in for the server's clients: hands each order to one worker.
class Orders {
 public:
  explicit Orders(Word count) : count_(count) {}

  std::optional<Word> take() {
    const Word order = next_++;
    return order < count_ ? std::optional(order) : std::nullopt;
  }

 private:
  Word count_;
  std::atomic<Word> next_ = 0;
};

/// One worker's event loop. Returns the sum of the prices that it looked up.
Word serve(farside::Node& node, const Catalogue& catalogue, Orders& orders, const Size& size) {
  const farside::Attachment attachment(node);
  const farside::Buffer<Item> replies(node, size.in_flight);
  std::vector<Word> asked_for(size.in_flight);
  std::vector<farside::Work> gets(size.in_flight);
  std::size_t in_flight = 0;

  const auto start_lookup = [&](std::size_t slot) {
    const std::optional<Word> order = orders.take();
    if (!order) return;
    asked_for[slot] = item_of(*order, size);
    gets[slot] = node.get(replies.local(slot), catalogue.find(asked_for[slot]));
    ++in_flight;
  };
  {
    const farside::Batch batch(node);  // one doorbell a node
    for (std::size_t slot = 0; slot < size.in_flight; ++slot) start_lookup(slot);
  }

  Word takings = 0;
  for (; in_flight > 0; --in_flight) {
    const std::size_t slot = node.wait_any(gets);  // throws if a memory node fails
    const Item item = replies.local(slot).load();
    farside::expect(item.id == asked_for[slot], "the reply is the item asked for");
    takings += item.price;
    gets[slot] = {};
    start_lookup(slot);
  }
  return takings;
}

void run_server(farside::Node& node, const Catalogue& catalogue, const Size& size) {
  Orders orders(size.orders);
  std::vector<std::future<Word>> results;
  std::vector<std::jthread> pool;
  for (int worker = 0; worker < size.workers; ++worker) {
    std::packaged_task<Word()> task([&] { return serve(node, catalogue, orders, size); });
    results.push_back(task.get_future());
    pool.emplace_back(std::move(task));
  }

  Word takings = 0;
  for (std::future<Word>& result : results) takings += result.get();
  Word expected = 0;
  for (Word order = 0; order < size.orders; ++order) expected += price_of(item_of(order, size));
  farside::expect(takings == expected, "every order was priced once");
  std::cout << size.workers << " workers priced " << size.orders << " orders at " << takings
            << " with " << node.counters().gets << " gets\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const bool small = argc == 2 && std::string_view(argv[1]) == "small";
  if (argc != 1 && !small) {
    std::cerr << "usage: server [small]\n";
    return 2;
  }
  const Size size = small ? kSmall : kFull;
  farside::Job job;
  {
    const Catalogue catalogue(job.node(), size.items);
    if (job.node().rank() == kServer) run_server(job.node(), catalogue, size);
  }
  job.finish();  // a memory node stays here until the server has let go of the catalogue
} catch (const std::exception& error) {
  std::cerr << "server: " << error.what() << '\n';
  return 1;
}
