#include "objects/rome/versions.hpp"

#include <bit>

#include "farside/objects/detail/roles.hpp"

namespace farside::rome {
namespace {

// Arrivals and departures are counted above the gate's slot number, so they wrap without harm.
constexpr Word kOneReader = RawRome::kMaxVersions;
constexpr std::size_t slot_in(Word gate) { return gate % kOneReader; }

constexpr Word kOneMark = Word{1} << 32;
constexpr std::size_t log_size_in(Word active) { return active % kOneMark; }

/// `Node::read` may take a round trip for each piece of a longer read.
constexpr std::size_t kLongestStagedRead = 4096;

// Places in `counts_`.
constexpr std::size_t kGate = 0;
constexpr std::size_t kDepartures = 1;

// Places in a landing.
constexpr std::size_t kArrived = 0;
constexpr std::size_t kDeparted = 1;
constexpr std::size_t kLabels = 2;
constexpr std::size_t kLabelWords = sizeof(Label) / sizeof(Word);

constexpr std::size_t whole_lines(std::size_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace

Versions::Versions(const Object& rome, const RomeOptions& options, Where where)
    : object_(rome),
      node_(rome.node()),
      host_(detail::participant(rome, "host", options.host)),
      slots_(options.versions),
      base_capacity_(options.base_capacity),
      log_capacity_(options.log_capacity),
      labels_bytes_(whole_lines(slots_ * sizeof(Label))),
      slot_bytes_(whole_lines(padded(base_capacity_) + log_capacity_)),
      memory_(rome, "memory", start_of(slots_), {.hosts = {host_}}, where),
      counts_(rome, "counts", kDepartures + slots_, {.hosts = {host_}}, where),
      ledger_(node_, 1, where),
      visits_(node_, is_here() ? slots_ : 1, where),
      landings_(node_) {
  if (is_here()) labels_ = memory_.local_span().subspan(0, slots_ * sizeof(Label)).as<Label>();
}

RomePin Versions::pin_from_afar() {
  const LocalSpan<Word> mine = landing();
  const LocalSpan<Label> labels = mine.subspan(kLabels, slots_ * kLabelWords).as<Label>();
  Work round_trip;
  {
    // A get does not pass an atomic, so the label is read while its slot is pinned. If the gate has
    // moved on by then, the label is the last that the version had.
    const Batch batch(node_);
    round_trip = node_.fetch_add(mine[kArrived], counts_.on(host_, kGate), kOneReader);
    round_trip = round_trip | node_.get(labels, remote_labels());
  }
  node_.wait(round_trip);  // or the log is read before its length
  const std::size_t slot = slot_in(mine[kArrived].load());
  return pin_of(slot, labels[slot]);
}

RomePin Versions::pin_here() {
  const Local<Word> gate = counts_.local(kGate);
  for (;;) {
    const std::size_t slot = slot_in(gate.load());
    local_pins(slot).fetch_add(1);
    if (slot_in(gate.load()) == slot) return pin_of(slot, label(slot));
    release(slot);  // a compaction came between, and may have missed the pin
  }
}

RomePin Versions::pin_of(std::size_t slot, Local<Label> label) {
  const Word active = label.member(&Label::active).load();
  const Word version = label.member(&Label::version).load();
  const Word base_size = label.member(&Label::base_size).load();
  return {*this, {slot, version, base_size, log_size_in(active), active / kOneMark}};
}

void Versions::read(std::size_t slot, std::size_t offset, std::span<std::byte> to) {
  if (to.empty()) return;
  if (is_here()) return local(slot, offset, to.size()).load(to);
  const RemoteSpan<std::byte> from = remote(slot, offset, to.size());
  if (to.size() <= kLongestStagedRead) return node_.read(to, from);
  std::optional<Buffer<std::byte>>& bulk = landings_.mine().bulk;
  if (!bulk || bulk->size() < to.size()) bulk = Buffer<std::byte>(node_, std::bit_ceil(to.size()));
  node_.wait(node_.get(bulk->local_span(), from));
  bulk->local_span().load(to);
}

void Versions::release(std::size_t slot) noexcept {
  node_.without_throwing([&] {
    if (is_here()) {
      local_pins(slot).fetch_add(~Word{0});
      return;
    }
    try {
      node_.fetch_add(landing()[kDeparted], counts_.on(host_, kDepartures + slot), kOneReader);
    } catch (const PeerError&) {
      return;  // the pin went with the host
    }
  });
}

LocalSpan<Word> Versions::landing() {
  std::optional<Buffer<Word>>& words = landings_.mine().words;
  if (!words) words.emplace(node_, kLabels + slots_ * kLabelWords);
  return words->local_span();
}

bool Versions::try_append(std::span<const std::byte> bytes, bool is_marked) {
  const std::size_t slot = current_slot();
  const Local<Word> active = label(slot).member(&Label::active);
  const Word before = active.load();
  if (bytes.size() > log_capacity_ - log_size_in(before)) return false;
  const std::size_t end =
      padded(label(slot).member(&Label::base_size).load()) + log_size_in(before);
  local(slot, end, bytes.size()).store(bytes);
  active.store(before + bytes.size() + (is_marked && !bytes.empty() ? kOneMark : 0));
  node_.memory_fence();  // or the append returns while readers can still miss it
  return true;
}

bool Versions::try_compact(std::span<const std::byte> base) {
  const std::optional<std::size_t> spare = spare_slot();
  if (!spare) return false;
  local(*spare, 0, base.size()).store(base);
  label(*spare).store({.version = version() + 1, .base_size = base.size(), .active = 0});
  move_gate(current_slot(), *spare);
  return true;
}

void Versions::move_gate(std::size_t from, std::size_t to) {
  // Through the NIC, to be atomic against arrivals. Unlike a compare-swap, they cannot fail it.
  const Word arrivals = node_.fetch_add(counts_.on(host_, kGate), Word{to} - from) - from;
  node_.global_fence(host_);  // or a local reader enters the old slot after it was seen deserted

  const Local<Word> counted = ledger_.local().member(&Ledger::arrivals);
  const Local<Word> entered = visits_.local(from).member(&Visits::arrivals);
  entered.store(entered.load() + arrivals - counted.load());
  counted.store(arrivals);
  visits_.local(from).member(&Visits::is_draining).store(1);
  ledger_.local().member(&Ledger::slot).store(to);
}

bool Versions::is_draining(std::size_t slot) {
  const Local<Visits> visits = visits_.local(slot);
  if (visits.member(&Visits::is_draining).load() == 0) return false;
  if (counts_.local(kDepartures + slot).load() != visits.member(&Visits::arrivals).load() ||
      local_pins(slot).load() != 0) {
    return true;
  }
  visits.member(&Visits::is_draining).store(0);  // a later local pin sees the gate and backs off
  return false;
}

std::optional<std::size_t> Versions::spare_slot() {
  const std::size_t current = current_slot();
  for (std::size_t slot = 0; slot < slots_; ++slot) {
    if (slot != current && !is_draining(slot)) return slot;
  }
  return std::nullopt;
}

bool Versions::is_in_use(Word version) {
  if (version == this->version()) return true;
  for (std::size_t slot = 0; slot < slots_; ++slot) {
    if (label(slot).member(&Label::version).load() == version && is_draining(slot)) return true;
  }
  return false;
}

Word Versions::version() const { return label(current_slot()).member(&Label::version).load(); }

std::size_t Versions::log_room() const {
  return log_capacity_ - log_size_in(label(current_slot()).member(&Label::active).load());
}

}  // namespace farside::rome
