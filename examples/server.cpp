// A server that owns main and its threads, and keeps its data in other nodes' memory. Node 0 prices
// orders on a pool of threads, each an event loop with several lookups in flight. The other nodes
// only lend memory: they fill their shard of the catalogue and finish.
//
//   farside run -n 3 server

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <farside/farside.hpp>
#include <future>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

namespace {

using farside::Rank;
using farside::Word;

constexpr Rank kServer = 0;
constexpr Word kItems = 4096;
constexpr Word kOrders = 2000;
constexpr int kWorkers = 4;
constexpr std::size_t kInFlight = 8;
constexpr std::chrono::seconds kPatience(30);

struct Item {
  Word id;
  Word price;
};

Word price_of(Word item) { return 100 + item % 900; }
Word item_of(Word order) { return order * 7919 % kItems; }

/// Items dealt out over the memory nodes. The server allocates none, unless it is alone.
class Catalogue {
 public:
  explicit Catalogue(farside::Node& node)
      : hosts_(memory_nodes(node)),
        shards_(node, "catalogue", kItems / hosts_.size() + 1, {.hosts = hosts_}) {
    for (Word id = 0; id < kItems; ++id) {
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
  std::optional<Word> take() {
    const Word order = next_++;
    return order < kOrders ? std::optional(order) : std::nullopt;
  }

 private:
  std::atomic<Word> next_ = 0;
};

/// One worker's event loop. Returns the sum of the prices that it looked up.
Word serve(farside::Node& node, const Catalogue& catalogue, Orders& orders) {
  const farside::Attachment attachment(node);
  const farside::Buffer<Item> replies(node, kInFlight);
  std::array<Word, kInFlight> asked_for = {};
  std::array<farside::Work, kInFlight> gets;
  std::size_t in_flight = 0;

  const auto start_lookup = [&](std::size_t slot) {
    const std::optional<Word> order = orders.take();
    if (!order) return;
    asked_for[slot] = item_of(*order);
    gets[slot] = node.get(replies.local(slot), catalogue.find(asked_for[slot]));
    ++in_flight;
  };
  {
    const farside::Batch batch(node);  // one doorbell a node
    for (std::size_t slot = 0; slot < kInFlight; ++slot) start_lookup(slot);
  }

  Word takings = 0;
  for (; in_flight > 0; --in_flight) {
    const auto slot = node.wait_any_until(std::chrono::steady_clock::now() + kPatience, gets);
    if (!slot) throw std::runtime_error("the memory nodes do not answer");
    const Item item = replies.local(*slot).load();
    farside::expect(item.id == asked_for[*slot], "the reply is the item asked for");
    takings += item.price;
    gets[*slot] = {};
    start_lookup(*slot);
  }
  return takings;
}

void run_server(farside::Node& node, const Catalogue& catalogue) {
  Orders orders;
  std::vector<std::future<Word>> results;
  std::vector<std::jthread> pool;
  for (int worker = 0; worker < kWorkers; ++worker) {
    std::packaged_task<Word()> task([&] { return serve(node, catalogue, orders); });
    results.push_back(task.get_future());
    pool.emplace_back(std::move(task));
  }

  Word takings = 0;
  for (std::future<Word>& result : results) takings += result.get();
  Word expected = 0;
  for (Word order = 0; order < kOrders; ++order) expected += price_of(item_of(order));
  farside::expect(takings == expected, "every order was priced once");
  std::cout << kWorkers << " workers priced " << kOrders << " orders at " << takings << " with "
            << node.counters().gets << " gets\n";
}

}  // namespace

int main() try {
  farside::Job job;
  {
    const Catalogue catalogue(job.node());
    if (job.node().rank() == kServer) run_server(job.node(), catalogue);
  }
  job.finish();  // a memory node stays here until the server has let go of the catalogue
} catch (const std::exception& error) {
  std::cerr << "server: " << error.what() << '\n';
  return 1;
}
