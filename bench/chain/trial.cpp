#include "trial.hpp"

#include <farside/chain/lookup.hpp>
#include <farside/objects/barrier.hpp>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "cli/bench/harness.hpp"
#include "rivals.hpp"

namespace farside::chain::bench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr ListOptions kList{.capacity = 1 << 12, .max_key = 250, .max_value = 1024};
constexpr TableOptions kTable{.buckets = 1 << 12, .capacity = 1 << 18, .max_value = 1024};

/// The keys, in the order in which they are set. No two of the table's share a bucket, which is the
/// best case for one-sided reads.
std::vector<Key> keys_for(const offload::Layout& layout, Target target) {
  std::vector<Key> keys;
  std::set<Word> buckets;
  for (Word number = 0; keys.size() < (target == Target::kTable ? 1000 : 8); ++number) {
    const auto key = std::bit_cast<Key>(std::array{~number, number});
    if (buckets.insert(layout.bucket_of(text_of(key))).second || target != Target::kTable) {
      keys.push_back(key);
    }
  }
  return keys;
}

/// What the server has done so far.
struct Tally {
  Word answers = 0;
  Word operations = 0;
  Word requests = 0;
  Word sets = 0;
};

class Contest {
 public:
  Contest(Node& node, const std::string& name, const Trial& trial)
      : node_(node),
        trial_(trial),
        layout_(trial.target == Target::kTable ? kTable : kList.as_table()),
        keys_(keys_for(layout_, trial.target)),
        memory_(std::make_shared<Region<Word>>(node, name + "/table", layout_.bytes() / 8,
                                               RegionOptions{.hosts = {kServer}})),
        mailbox_(node, name),
        tallies_(node, name + "/tallies", 2),
        asked_(node, name + "/asked"),
        ready_(node, name + "/ready") {
    if (trial.method == Method::kReads || trial.method == Method::kMessage) return;
    const Walk walk = trial.method == Method::kChain ? Walk::kToMatch : Walk::kToEnd;
    const Lookup lookup =
        trial.target == Target::kTable ? Lookup::in_table(kTable) : Lookup::in_list(kList, walk);
    const LookupServiceOptions options{.server = kServer};
    if (node.rank() == kServer) {
      chain_.emplace(node, name + "/get", lookup, Grant("table", memory_), options);
    } else {
      chain_.emplace(node, name + "/get", lookup, options);
    }
  }

  void serve() {
    HashTable table(std::as_writable_bytes(memory_->local_span().view()), layout_.options());
    const auto set = [&](Word version) {
      const Key& key = keys_[version % keys_.size()];
      table.set(text_of(key), text_of(payload_for(key, version)));
    };
    for (Word version = 0; version < keys_.size(); ++version) set(version);

    alignas(64) std::atomic<bool> stop = false;
    alignas(64) std::atomic<Word> sets = 0;
    std::vector<Thread> threads;
    threads.reserve(static_cast<std::size_t>(trial_.writers) + 1);
    for (int writer = 0; writer < trial_.writers; ++writer) {
      threads.push_back(node_.spawn([&] {
        trial_.place_writer();
        while (!stop) set(sets++);
      }));
    }
    if (trial_.method == Method::kMessage) {
      threads.push_back(node_.spawn([&] { mailbox_.serve(by_cpu(), stop); }));
    }
    const std::shared_ptr<void> stopper(nullptr, [&](void*) { stop = true; });

    ready_.arrive_and_wait();
    for (Word index = 0; index < 2; ++index) {
      cli::bench::sleep_until_done([&] {
        node_.check_alive();
        return asked_.local().load() > index;
      });
      const Counts counts = chain_ ? chain_->service().counts() : Counts{};
      tallies_.local(index).store({counts.calls + mailbox_.answered(),
                                   node_.counters().operations(), counts.requests, sets});
      asked_.local().store(0);
    }
  }

  Figures measure() {
    ready_.arrive_and_wait();
    time_gets(trial_.time / 10);
    const Tally before = tally(0);
    const Clock::time_point began = Clock::now();
    const Counters start = node_.counters();
    std::vector<double> times = time_gets(trial_.time);
    const Counters mine = node_.counters() - start;
    const Tally after = tally(1);
    const std::chrono::duration<double> seconds = Clock::now() - began;

    std::ranges::sort(times);
    const auto mean = [&](Word total) {
      return static_cast<double>(total) / static_cast<double>(times.size());
    };
    return {.trips = mean(mine.gets + mine.atomics + after.answers - before.answers),
            .on_the_wire = mean(mine.operations() + after.operations - before.operations),
            .in_the_chain = mean(after.requests - before.requests),
            .median_ns = times[times.size() / 2],
            .p99_ns = times[times.size() * 99 / 100],
            .sets_a_second = static_cast<double>(after.sets - before.sets) / seconds.count()};
  }

 private:
  [[nodiscard]] std::function<Payload(const Key&)> by_cpu() const {
    return [this](const Key& key) {
      return walk(layout_, key, [&](std::span<Word> words, Word offset) {
        memory_->local_span().subspan(offset / 8, words.size()).load(words);
      });
    };
  }

  Payload get(const Key& key) {
    if (trial_.method == Method::kMessage) return mailbox_.ask(key);
    if (trial_.method == Method::kReads) {
      return walk(layout_, key, [&](std::span<Word> words, Word offset) {
        node_.read(words, memory_->span_on(kServer).subspan(offset / 8, words.size()));
      });
    }
    const std::string value = chain_->get(text_of(key)).value();
    Payload payload{};
    cli::bench::validate(value.size() == sizeof(payload), "a value has its size");
    std::memcpy(&payload, value.data(), sizeof(payload));
    return payload;
  }

  /// Each time includes a reading of the clock.
  std::vector<double> time_gets(Clock::duration time) {
    std::vector<double> times;
    const Clock::time_point end = Clock::now() + time;
    for (bool more = true; more;) {
      const Key& key = trial_.target == Target::kTable         ? keys_[times.size() % keys_.size()]
                       : trial_.target == Target::kFirstOfList ? keys_.back()
                                                               : keys_.front();
      const Clock::time_point start = Clock::now();
      const Payload payload = get(key);
      const Clock::time_point now = Clock::now();
      cli::bench::validate(is_intact(key, payload), "a value is intact");
      times.push_back(std::chrono::duration<double, std::nano>(now - start).count());
      more = now < end;
    }
    return times;
  }

  /// The server posts nothing for this, so it adds nothing to what it counts.
  Tally tally(Word index) {
    node_.put(asked_.on(kServer), index + 1);
    node_.await([&] { return node_.read(asked_.on(kServer)) == 0; });
    return node_.read(tallies_.on(kServer, index));
  }

  Node& node_;
  Trial trial_;
  offload::Layout layout_;
  std::vector<Key> keys_;
  std::shared_ptr<Region<Word>> memory_;
  Mailbox mailbox_;
  Region<Tally> tallies_;
  Region<Word> asked_;
  Barrier ready_;
  std::optional<LookupService> chain_;
};

}  // namespace

Figures run_trial(Node& node, const std::string& name, const Trial& trial) {
  Contest contest(node, name, trial);
  if (node.rank() == kClient) return contest.measure();
  contest.serve();
  return {};
}

}  // namespace farside::chain::bench
