#include "objects/stores/range/partitions.hpp"

#include <algorithm>
#include <thread>

#include "farside/objects/detail/roles.hpp"

namespace farside::range {
namespace {

constexpr std::size_t kMailboxBytes = std::size_t{16} << 10;
constexpr std::chrono::milliseconds kPause{1};

/// Under the checker any time may pass, so a longer patience would only add executions.
std::chrono::milliseconds patience_on(const Node& node, const RangeOptions& options) {
  return node.fabric() == "check" ? std::chrono::milliseconds(0) : options.patience;
}

Rank host_for(const Object& store, const RangeOptions& options, std::size_t partition) {
  const Ranks& ranks = options.hosts.empty() ? store.participants() : options.hosts;
  const Rank dealt = ranks[partition % ranks.size()];
  if (!options.topology) return dealt;
  return detail::participant(store, "preferred host",
                             options.topology->place(dealt, partition / ranks.size()));
}

}  // namespace

Partitions::Partitions(const Object& store, const RangeOptions& options, Where where)
    : node_(store.node()),
      patience_(patience_on(node_, options)),
      table_(std::make_shared<Table>()),
      encoded_(store.node()) {
  for (const Rank host : options.hosts) detail::participant(store, "host", host);
  table_->splits = options.splits;
  table_->partitions.reserve(options.splits.size() + 1);
  for (std::size_t index = 0; index <= options.splits.size(); ++index) {
    table_->partitions.push_back(
        std::make_unique<Partition>(store, "partition" + std::to_string(index),
                                    host_for(store, options, index), options, where));
  }
  if (store.participants().size() == 1) return;

  const Shipping::Handler serve = [table = table_](std::span<const std::byte> request) {
    const Entry entry(reinterpret_cast<const char*>(request.data()));
    return static_cast<Shipping::Answer>(table->of(entry.key()).write(entry, Origin::kShipped));
  };
  for (const auto& partition : table_->partitions) {
    const Rank host = partition->host();
    const ShippingOptions route = {
        .host = host, .piece_bytes = kMailboxBytes, .participants = store.participants()};
    shipping_.try_emplace(host, store.node(), store.part("writes" + std::to_string(host)), route,
                          host == node_.rank() ? serve : nullptr, where);
  }
}

Written Partitions::write(std::string_view key, std::optional<std::string_view> value) {
  std::string& encoded = encoded_.mine();
  encoded.clear();
  Entry::encode(encoded, key, value);
  Partition& partition = of(key);
  Written outcome = write_once(partition, encoded);
  if (outcome != Written::kPinned) return outcome;

  // The readers are most likely just waiting for a core. The pause is here, so that it holds up
  // neither the partition's other writers nor the host's daemon.
  const Deadline give_up = Deadline::clock::now() + patience_;
  while (outcome == Written::kPinned && Deadline::clock::now() < give_up) {
    std::this_thread::sleep_for(kPause);
    outcome = write_once(partition, encoded);
  }
  return outcome;
}

Written Partitions::write_once(Partition& partition, const std::string& encoded) {
  if (partition.host() == node_.rank()) {
    return partition.write(Entry(encoded.data()), Origin::kHost);
  }
  Shipping& route = shipping_.at(partition.host());
  return static_cast<Written>(route.send(std::as_bytes(std::span(encoded))));
}

std::size_t Partitions::Table::index_of(std::string_view key) const {
  const auto is_reached = [&](const std::string& split) { return !precedes(key, split); };
  return static_cast<std::size_t>(std::ranges::partition_point(splits, is_reached) -
                                  splits.begin());
}

}  // namespace farside::range
