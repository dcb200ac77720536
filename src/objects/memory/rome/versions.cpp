#include "objects/memory/rome/versions.hpp"

#include <fmt/core.h>

#include <bit>

#include "farside/objects/detail/roles.hpp"

namespace farside::rome {
namespace {

constexpr Word kOneMark = Word{1} << 32;
constexpr std::size_t log_size_in(Word active) { return active % kOneMark; }

/// `Node::read` may take a round trip for each piece of a longer read.
constexpr std::size_t kLongestStagedRead = 4096;

// Places in a landing.
constexpr std::size_t kSeen = 0;
constexpr std::size_t kLabels = 1;
constexpr std::size_t kLabelWords = sizeof(Label) / sizeof(Word);

constexpr std::size_t whole_lines(std::size_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace

Versions::Versions(const Object& rome, const RomeOptions& options, Where where, int version_bits)
    : object_(rome),
      node_(rome.node()),
      host_(detail::participant(rome, "host", options.host)),
      slots_(options.versions),
      base_capacity_(options.base_capacity),
      log_capacity_(options.log_capacity),
      labels_bytes_(whole_lines(slots_ * sizeof(Label))),
      slot_bytes_(whole_lines(padded(base_capacity_) + log_capacity_)),
      memory_(rome, "memory", start_of(slots_), {.hosts = {host_}}, where),
      gate_(rome, host_, slots_, version_bits, where),
      ledger_(node_, 1, where),
      uses_(node_, is_here() ? slots_ : 1, where),
      visitors_(node_) {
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
    round_trip = gate_.arrive(mine[kSeen]);
    round_trip = round_trip | node_.get(labels, remote_labels());
  }
  node_.wait(round_trip);  // or the log is read before its length
  const std::size_t slot = Gate::slot_in(mine[kSeen].load());
  return pin_of(slot, labels[slot]);
}

RomePin Versions::pin_again() {
  const Tenancy last = visitors_.mine().last;
  const LocalSpan<Word> mine = landing();
  const Local<Label> label = mine.subspan(kLabels, kLabelWords).as<Label>()[0];
  Work round_trip;
  {
    // These act in either order. If the gate still names `last`, that version was current from
    // before the call until it was pinned, so the label is its own whenever it was read.
    const Batch batch(node_);
    round_trip = node_.get(label, remote_labels()[last.slot]);
    round_trip = round_trip | gate_.arrive(mine[kSeen]);
  }
  node_.wait(round_trip);  // or the reader goes by what its last pin saw
  const Word seen = mine[kSeen].load();
  // The gate has only the low bits of the version, which come round again.
  if (gate_.names(seen, last) && label.member(&Label::version).load() == last.version) {
    return pin_of(last.slot, label);
  }
  return {*this, {Gate::slot_in(seen), kUnlabelled, 0, 0, 0}};
}

void Versions::attach(const Label& label, RomePin& pin) {
  pin.state_ = state_of(pin.state_.slot, label);
  visitors_.mine().last = {pin.state_.slot, label.version};
}

RomePin Versions::pin_here() {
  for (;;) {
    const std::size_t slot = gate_.slot();
    local_pins(slot).fetch_add(1);
    if (gate_.slot() == slot) return pin_of(slot, label(slot));
    release(slot, false);  // a compaction came between, and may have missed the pin
  }
}

RomePin Versions::pin_of(std::size_t slot, Local<Label> label) {
  const Word active = label.member(&Label::active).load();
  const Word version = label.member(&Label::version).load();
  const Word base_size = label.member(&Label::base_size).load();
  return {*this, state_of(slot, {version, base_size, active})};
}

RomePin::State Versions::state_of(std::size_t slot, const Label& label) {
  return {slot, label.version, label.base_size, log_size_in(label.active), label.active / kOneMark};
}

void Versions::read(std::size_t slot, std::size_t offset, std::span<std::byte> to) {
  if (to.empty()) return;
  if (is_here()) return local(slot, offset, to.size()).load(to);
  const RemoteSpan<std::byte> from = remote(slot, offset, to.size());
  if (to.size() <= kLongestStagedRead) return node_.read(to, from);
  std::optional<Buffer<std::byte>>& bulk = visitors_.mine().bulk;
  if (!bulk || bulk->size() < to.size()) bulk = Buffer<std::byte>(node_, std::bit_ceil(to.size()));
  node_.wait(node_.get(bulk->local_span(), from));
  bulk->local_span().load(to);
}

void Versions::hold(RomePin& pin) {
  if (!is_here()) gate_.hold(pin.state_.slot);
  pin.state_.is_held = true;
}

void Versions::release(std::size_t slot, bool is_held) noexcept {
  node_.without_throwing([&] {
    if (is_here()) {
      local_pins(slot).fetch_add(~Word{0});
      return;
    }
    try {
      is_held ? gate_.release(slot) : gate_.depart(slot);
    } catch (const PeerError&) {
      return;  // the pin went with the host
    }
  });
}

LocalSpan<Word> Versions::landing() {
  std::optional<Buffer<Word>>& words = visitors_.mine().words;
  if (!words) words.emplace(node_, kLabels + slots_ * kLabelWords);
  return words->local_span();
}

Versions::Writing::Writing(Versions& versions) : versions_(versions) {
  if (versions.ledger_.local().member(&Ledger::is_writing).compare_swap(0, 1) == 0) return;
  throw UsageError(fmt::format(
      "two threads write \"{}\" at once, and this call has changed nothing; write it from one "
      "thread, or hold a lock from the read that a write depends on until that write returns",
      versions.object_.name()));
}

Versions::Writing::~Writing() {
  versions_.node_.without_throwing(
      [&] { versions_.ledger_.local().member(&Ledger::is_writing).store(0); });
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
  const Tenancy current = {current_slot(), version()};
  label(*spare).store({.version = current.version + 1, .base_size = base.size(), .active = 0});
  move_gate(current, {*spare, current.version + 1});
  return true;
}

void Versions::move_gate(Tenancy from, Tenancy to) {
  gate_.move(from, to);
  uses_.local(from.slot).member(&Use::is_draining).store(1);
  ledger_.local().member(&Ledger::slot).store(to.slot);
}

bool Versions::is_draining(std::size_t slot) {
  const Local<Word> is_draining = uses_.local(slot).member(&Use::is_draining);
  if (is_draining.load() == 0) return false;
  if (!gate_.have_left(slot) || local_pins(slot).load() != 0) return true;
  is_draining.store(0);  // a later local pin sees the gate and backs off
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
