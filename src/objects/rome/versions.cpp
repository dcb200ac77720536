#include "objects/rome/versions.hpp"

#include "farside/objects/detail/roles.hpp"

namespace farside::rome {
namespace {

// Arrivals and departures are counted above the gate's slot number, so they wrap without harm.
constexpr Word kOneReader = RawRome::kMaxVersions;
constexpr std::size_t slot_in(Word gate) { return gate % kOneReader; }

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
  const LocalSpan<Word> mine = landing().local_span();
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
  return {*this, {slot, version, Label::base_size(active), Label::log_size(active)}};
}

void Versions::read(std::size_t slot, std::size_t offset, std::span<std::byte> to) const {
  if (to.empty()) return;
  if (is_here()) return local(slot, offset, to.size()).load(to);
  node_.read(to, remote(slot, offset, to.size()));
}

void Versions::release(std::size_t slot) noexcept {
  node_.without_throwing([&] {
    if (is_here()) {
      local_pins(slot).fetch_add(~Word{0});
      return;
    }
    try {
      node_.fetch_add(landing().local(kDeparted), counts_.on(host_, kDepartures + slot),
                      kOneReader);
    } catch (const PeerError&) {
      return;  // the pin went with the host
    }
  });
}

Buffer<Word>& Versions::landing() {
  std::optional<Buffer<Word>>& mine = landings_.mine();
  return mine ? *mine : mine.emplace(node_, kLabels + slots_ * kLabelWords);
}

bool Versions::try_append(std::span<const std::byte> bytes) {
  const std::size_t slot = current_slot();
  const Local<Word> active = label(slot).member(&Label::active);
  const Word before = active.load();
  if (bytes.size() > log_capacity_ - Label::log_size(before)) return false;
  const std::size_t end = padded(Label::base_size(before)) + Label::log_size(before);
  local(slot, end, bytes.size()).store(bytes);
  active.store(before + bytes.size());
  node_.memory_fence();  // or the append returns while readers can still miss it
  return true;
}

bool Versions::try_compact(std::span<const std::byte> base) {
  const std::optional<std::size_t> spare = spare_slot();
  if (!spare) return false;
  local(*spare, 0, base.size()).store(base);
  label(*spare).member(&Label::version).store(version() + 1);
  label(*spare).member(&Label::active).store(Label::active_of(base.size()));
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
  return log_capacity_ - Label::log_size(label(current_slot()).member(&Label::active).load());
}

}  // namespace farside::rome
