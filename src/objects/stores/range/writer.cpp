#include "objects/stores/range/writer.hpp"

#include "objects/stores/range/compaction.hpp"

namespace farside::range {
namespace {

/// 0 if `key` is absent.
std::size_t size_of_entry(std::string_view key, Reader& reader) {
  std::size_t size = 0;
  reader.find(key, [&](Entry entry) { size = entry.size(); });
  return size;
}

}  // namespace

/// The partition's write lock. It has no queue, where one descheduled waiter would hold up the
/// rest. The host's one daemon has priority, so that busy threads cannot starve it.
class Writer::Lock {
 public:
  Lock(Node& node, Local<State> state, Origin origin)
      : node_(node), is_taken_(state.member(&State::is_taken)) {
    const Local<Word> daemon_waits = state.member(&State::daemon_waits);
    const bool is_daemon = origin == Origin::kRemote;
    const auto take = [&] {
      return (is_daemon || daemon_waits.load() == 0) && is_taken_.compare_swap(0, 1) == 0;
    };
    if (is_daemon) daemon_waits.store(1);
    node.await_write(take, {node.rank()});  // or two threads write at once
    if (is_daemon) daemon_waits.store(0);
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    node_.without_throwing([&] { is_taken_.store(0); });
  }

 private:
  Node& node_;
  Local<Word> is_taken_;
};

Writer::Writer(const Object& store, const std::string& part, PartitionMemory& memory,
               const RangeOptions& options, Where where)
    : memory_(memory),
      capacity_(options.bytes_per_partition),
      index_spacing_(options.index_spacing),
      state_(store, part + "-writer", 1, {.hosts = {memory.host}}, where),
      versions_(store, part + "-slots", options.versions, {.hosts = {memory.host}}, where) {}

WriteResult Writer::write(Entry entry, Origin origin, Reader& reader) {
  const Lock lock(memory_.node, state_.local(), origin);
  const WriteStatus status = entry.is_tombstone() ? erase(entry, reader) : put(entry, reader);
  if (status != WriteStatus::kPinned) return {status};
  return {status, static_cast<std::uint16_t>(memory_.rome.version())};
}

/// The usage is kept exact from a recount until half of the room is free. So at least that much is
/// written between two recounts.
WriteStatus Writer::put(Entry entry, Reader& reader) {
  const Usage before = usage().load();
  std::size_t bytes = before.bytes + entry.size();
  if (bytes <= (before.is_exact != 0 ? capacity_ / 2 : capacity_)) {
    return commit(entry, reader, bytes, false);
  }
  if (before.is_exact == 0) {
    const std::size_t live = Compaction(memory_, reader.current()).count_live_bytes();
    usage().store(Usage::of(live, true));
    bytes = live + entry.size();
  }
  bytes -= size_of_entry(entry.key(), reader);
  return bytes <= capacity_ ? commit(entry, reader, bytes, true) : WriteStatus::kFull;
}

WriteStatus Writer::erase(Entry tombstone, Reader& reader) {
  const std::size_t freed = size_of_entry(tombstone.key(), reader);
  if (freed == 0) return WriteStatus::kAbsent;
  const Usage before = usage().load();
  return commit(tombstone, reader, before.bytes - freed, before.is_exact != 0);
}

WriteStatus Writer::commit(Entry entry, Reader& reader, std::size_t bytes, bool is_exact) {
  const bool is_logged =
      memory_.rome.try_append(std::as_bytes(std::span(entry.bytes())), entry.is_tombstone());
  if (!is_logged && !compact(entry, reader)) return WriteStatus::kPinned;
  usage().store(Usage::of(bytes, is_exact));
  return WriteStatus::kDone;
}

bool Writer::compact(Entry entry, Reader& reader) {
  if (!memory_.rome.can_compact()) return false;
  RunSlots slots(memory_, versions_.local_span());
  return Compaction(memory_, reader.current()).run(entry, slots, index_spacing_);
}

}  // namespace farside::range
