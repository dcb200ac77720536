// A server that owns main and its threads, and keeps its data in other nodes' memory. Node 0 prices
// orders on a pool of threads, each an event loop with several lookups in flight. The other nodes
// only lend memory: they fill their shard of the catalogue and finish.
//
//   farside run -n 3 server

#include <algorithm>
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
  struct Lookup {
    Word item;
    farside::Local<Item> reply;
  };

  const farside::Attachment attachment(node);
  const farside::Buffer<Item> replies(node, kInFlight);
  std::vector<Lookup> lookups;
  std::vector<farside::Work> gets;  // one for each lookup

  const auto start_lookup = [&](farside::Local<Item> reply) {
    if (const std::optional<Word> order = orders.take()) {
      lookups.push_back({item_of(*order), reply});
      gets.push_back(node.get(reply, catalogue.find(item_of(*order))));
    }
  };
  for (std::size_t lane = 0; lane < kInFlight; ++lane) start_lookup(replies.local(lane));

  Word takings = 0;
  while (!gets.empty()) {
    if (!node.wait_any_until(std::chrono::steady_clock::now() + kPatience, gets)) {
      throw std::runtime_error("the memory nodes do not answer");
    }
    // Take every reply that is here, and send the next lookups with one doorbell a node.
    std::vector<farside::Local<Item>> free;
    for (std::size_t index = gets.size(); index-- > 0;) {
      if (!node.test(gets[index])) continue;
      const Item item = lookups[index].reply.load();
      farside::expect(item.id == lookups[index].item, "the reply is the item asked for");
      takings += item.price;
      free.push_back(lookups[index].reply);
      lookups.erase(lookups.begin() + index);
      gets.erase(gets.begin() + index);
    }
    const farside::Batch batch(node);
    std::ranges::for_each(free, start_lookup);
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
