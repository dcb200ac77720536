#include "objects/stores/range/writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

namespace farside::range {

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
      state_(store, part + "-writer", 1, {.hosts = {memory.host}}, where),
      old_versions_(memory.node, memory.is_local() ? options.versions : 1, where),
      threads_(memory.node) {}

WriteResult Writer::write(Entry entry, Origin origin) {
  const Lock lock(memory_.node, state_.local(), origin);
  const WriteStatus status = write_locked(entry);
  if (status != WriteStatus::kPinned) return {status};
  return {status, static_cast<std::uint16_t>(memory_.rome.version())};
}

/// All that can refuse the write comes before the tree changes.
WriteStatus Writer::write_locked(Entry entry) {
  const Local<Word> is_changing = state_.local().member(&State::is_changing);
  if (is_changing.load() != 0) {
    throw ResourceError(
        fmt::format("\"{}\" failed in the middle of an earlier write, and can now only be read",
                    state_.name()));
  }
  const Local<Next> stored = state_.local().member(&State::next);
  Next next = stored.load();
  Pages pages(memory_, next.pages, old_versions_.local_span());
  Tree tree(pages, next.root, threads_.mine().scratch, entry.key());
  if (entry.is_tombstone() && tree.found_bytes() == 0) return WriteStatus::kAbsent;
  const std::size_t live_bytes =
      next.live_bytes - tree.found_bytes() + (entry.is_tombstone() ? 0 : entry.size());
  if (live_bytes > capacity_) return WriteStatus::kFull;
  const bool fits_log = entry.size() <= memory_.rome.log_room();
  if (!fits_log && !can_compact()) return WriteStatus::kPinned;
  if (!entry.is_tombstone()) register_pages(next.pages.highest, entry.size());

  is_changing.store(1);
  const bool has_pages = pages.can_write();
  if (has_pages) {
    tree.apply(entry);
    next.live_bytes = live_bytes;
    if (fits_log) {
      std::ignore =
          memory_.rome.try_append(std::as_bytes(std::span(entry.bytes())), entry.is_tombstone());
    } else {
      compact(next.root);
      pages.start_version();
    }
  }
  stored.store(next);
  is_changing.store(0);
  return has_pages ? WriteStatus::kDone : WriteStatus::kPinned;
}

void Writer::compact(const Root& root) {
  std::vector<std::byte> base(memory_.format.base_bytes());
  std::memcpy(base.data(), &root, sizeof root);
  if (memory_.format.is_in_base(root)) {
    memory_.contents(root.link.page, root.link.size)
        .load(std::span(base).subspan(sizeof root, root.link.size));
  }
  memory_.rome.compact(base);
}

/// Has the card reach the pages that a put may take. So the memlock limit refuses that put, and not
/// the reads after it. The spare pages serve its path, and erases.
void Writer::register_pages(PageNumber highest, std::size_t entry_bytes) {
  constexpr std::size_t kSparePages = 32;
  if (!is_on_verbs_) return;
  const std::size_t pages = highest + 2 * entry_bytes / memory_.format.room() + kSparePages;
  const std::size_t bytes = std::min(pages * memory_.format.page_bytes(), memory_.pages.size());
  const Local<Word> registered = state_.local().member(&State::registered_bytes);
  if (bytes <= registered.load()) return;
  std::ignore = memory_.node.read(memory_.pages.on(memory_.host, bytes - 1));
  registered.store(bytes);
}

/// A compaction goes through the NIC. A thread's first operation there may fail to connect.
bool Writer::can_compact() {
  if (bool& is_connected = threads_.mine().is_connected; !is_connected) {
    std::ignore = memory_.node.read(state_.on(memory_.host).member(&State::is_changing));
    is_connected = true;
  }
  return memory_.rome.can_compact();
}

}  // namespace farside::range
