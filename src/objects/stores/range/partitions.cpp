#include "objects/stores/range/partitions.hpp"

#include <algorithm>
#include <set>
#include <thread>
#include <utility>

#include "farside/objects/detail/arguments.hpp"

namespace farside::range {
namespace {

constexpr std::chrono::milliseconds kFirstPause{1};

Rank host_for(const Object& store, const RangeOptions& options, std::size_t partition) {
  const Ranks& ranks = options.hosts.empty() ? store.participants() : options.hosts;
  const Rank owner = ranks[partition % ranks.size()];
  if (!options.topology) return owner;
  return detail::checked_participant(store, "preferred host",
                                     options.topology->place(owner, partition / ranks.size()));
}

}  // namespace

Partitions::Partitions(const Object& store, const RangeOptions& options, Where where)
    : node_(store.node()),
      patience_(options.patience),
      table_(std::make_shared<Table>()),
      encoded_(store.node()) {
  for (const Rank host : options.hosts) detail::checked_participant(store, "host", host);
  table_->splits = options.splits;
  table_->partitions.reserve(options.splits.size() + 1);
  for (std::size_t index = 0; index <= options.splits.size(); ++index) {
    table_->partitions.push_back(
        std::make_unique<Partition>(store, "partition" + std::to_string(index),
                                    host_for(store, options, index), options, where));
  }
  if (store.participants().size() == 1) return;

  const auto serve = [table = table_](std::string_view request) {
    const Entry entry(request.data());
    return table->of(entry.key()).write(entry, Origin::kRemote);
  };
  std::set<Rank> hosts;
  for (const auto& partition : table_->partitions) hosts.insert(partition->host());
  const RpcOptions served = {.servers = {hosts.begin(), hosts.end()},
                             .serving = Serving::kDaemon,
                             .participants = store.participants()};
  writes_.emplace(node_, store.part("writes"), serve, served, where);
}

WriteStatus Partitions::write(std::string_view key, std::optional<std::string_view> value) {
  std::string& encoded = encoded_.mine();
  encoded.clear();
  Entry::encode(encoded, key, value);
  Partition& partition = of(key);
  WriteResult result = write_once(partition, encoded);
  if (result.status != WriteStatus::kPinned) return result.status;

  // The readers are most likely just waiting for a core. The pause is here, so that it holds up
  // neither the partition's other writers nor the host's daemon. While the version stays the same,
  // room that comes free stays free, so the pause can double and a long stall costs few tries. If
  // another writer has compacted, this one must compete with it, and starts over.
  const Deadline give_up = Deadline::clock::now() + patience_;
  std::chrono::milliseconds pause = kFirstPause;
  std::chrono::milliseconds left = patience_;
  while (result.status == WriteStatus::kPinned && left.count() > 0 &&
         Deadline::clock::now() < give_up) {
    std::this_thread::sleep_for(std::min(pause, left));
    left -= pause;
    const WriteResult before = std::exchange(result, write_once(partition, encoded));
    pause = result.version == before.version ? 2 * pause : kFirstPause;
  }
  return result.status;
}

WriteResult Partitions::write_once(Partition& partition, const std::string& encoded) {
  if (partition.host() == node_.rank()) {
    return partition.write(Entry(encoded.data()), Origin::kHost);
  }
  return writes_->call(partition.host(), encoded);
}

std::size_t Partitions::Table::index_of(std::string_view key) const {
  const auto is_reached = [&](const std::string& split) { return !precedes(key, split); };
  return static_cast<std::size_t>(std::ranges::partition_point(splits, is_reached) -
                                  splits.begin());
}

}  // namespace farside::range
