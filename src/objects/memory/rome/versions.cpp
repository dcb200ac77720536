// The protocol of a Rome. Each version lies in a slot, with its log right behind its base.
//
// 1. A remote reader arrives at the read indicator, which tells it the current slot and counts it
//    there. Behind that atomic it posts a get of all the slots' headers.
// 2. It gets the base and as much of the log as the header's active word says, and departs.
// 3. A compaction fills a spare slot and makes it current. That tells the writer how many readers
//    entered the old slot, which is spare again once as many have departed.
//
// A reader on the host counts itself with the CPU, and starts again if the slot changed meanwhile.

#include "objects/memory/rome/versions.hpp"

#include <fmt/core.h>

#include <bit>

#include "farside/objects/detail/arguments.hpp"

namespace farside::rome {
namespace {

constexpr Word kOneMark = Word{1} << 32;
constexpr std::size_t log_size_in(Word active) { return active % kOneMark; }

/// `Node::read` may take a round trip for each piece of a longer read.
constexpr std::size_t kLongestStagedRead = 4096;

// Offsets in a thread's `result_words`.
constexpr std::size_t kSeen = 0;
constexpr std::size_t kHeaders = 1;
constexpr std::size_t kHeaderWords = sizeof(SlotHeader) / sizeof(Word);

constexpr std::size_t whole_lines(std::size_t bytes) { return (bytes + 63) / 64 * 64; }

}  // namespace

Versions::Versions(const Object& rome, const RomeOptions& options, Where where, int version_bits)
    : object_(rome),
      node_(rome.node()),
      host_(detail::checked_participant(rome, "host", options.host)),
      slots_(options.versions),
      base_capacity_(options.base_capacity),
      log_capacity_(options.log_capacity),
      headers_bytes_(whole_lines(slots_ * sizeof(SlotHeader))),
      slot_bytes_(whole_lines(padded(base_capacity_) + log_capacity_)),
      memory_(rome, "memory", start_of(slots_), {.hosts = {host_}, .on_demand = options.on_demand},
              where),
      indicator_(rome, host_, slots_, version_bits, where),
      writer_(node_, 1, where),
      slot_states_(node_, is_host() ? slots_ : 1, where),
      readers_(node_) {
  if (is_host())
    headers_ = memory_.local_span().subspan(0, slots_ * sizeof(SlotHeader)).as<SlotHeader>();
}

RomePin Versions::pin_remote() {
  const LocalSpan<Word> mine = result_words();
  const LocalSpan<SlotHeader> headers =
      mine.subspan(kHeaders, slots_ * kHeaderWords).as<SlotHeader>();
  Work round_trip;
  {
    // A get does not pass an atomic, so the header is read while its slot is pinned. If another
    // slot is current by then, the header is the last that the version had.
    const Batch batch(node_);
    round_trip = indicator_.arrive(mine[kSeen]);
    round_trip = round_trip | node_.get(headers, remote_headers());
  }
  node_.wait(round_trip);  // or the log is read before its length
  const std::size_t slot = ReadIndicator::slot_in(mine[kSeen].load());
  return pin_of(slot, headers[slot]);
}

RomePin Versions::pin_in_one_trip() {
  const VersionSlot last = readers_.mine().last;
  const LocalSpan<Word> mine = result_words();
  const Local<SlotHeader> header = mine.subspan(kHeaders, kHeaderWords).as<SlotHeader>()[0];
  Work round_trip;
  {
    // These act in either order. If the ingress word still names `last`, that version was current
    // from before the call until it was pinned, so the header is its own whenever it was read.
    const Batch batch(node_);
    round_trip = node_.get(header, remote_headers()[last.slot]);
    round_trip = round_trip | indicator_.arrive(mine[kSeen]);
  }
  node_.wait(round_trip);  // or the reader goes by what its last pin saw
  const Word seen = mine[kSeen].load();
  // The ingress word has only the low 32 bits of the version, so the header's 64 must match too.
  // That misleads a reader only if a version that is a multiple of 2^32 later replaces the header
  // in this very slot during the round trip.
  if (indicator_.names(seen, last) && header.member(&SlotHeader::version).load() == last.version) {
    return pin_of(last.slot, header);
  }
  return {*this, {ReadIndicator::slot_in(seen), kUnknownVersion, 0, 0, 0}};
}

void Versions::set_header(const SlotHeader& header, RomePin& pin) {
  pin.state_ = state_of(pin.state_.slot, header);
  readers_.mine().last = {pin.state_.slot, header.version};
}

RomePin Versions::pin_local() {
  for (;;) {
    const std::size_t slot = indicator_.slot();
    local_pins(slot).fetch_add(1);
    if (indicator_.slot() == slot) return pin_of(slot, header(slot));
    release(slot, false);  // a compaction came between, and may have missed the pin
  }
}

RomePin Versions::pin_of(std::size_t slot, Local<SlotHeader> header) {
  const Word active = header.member(&SlotHeader::active).load();
  const Word version = header.member(&SlotHeader::version).load();
  const Word base_size = header.member(&SlotHeader::base_size).load();
  return {*this, state_of(slot, {version, base_size, active})};
}

RomePin::State Versions::state_of(std::size_t slot, const SlotHeader& header) {
  return {slot, header.version, header.base_size, log_size_in(header.active),
          header.active / kOneMark};
}

void Versions::read(std::size_t slot, std::size_t offset, std::span<std::byte> to) {
  if (to.empty()) return;
  if (is_host()) return local(slot, offset, to.size()).load(to);
  const RemoteSpan<std::byte> from = remote(slot, offset, to.size());
  if (to.size() <= kLongestStagedRead) return node_.read(to, from);
  std::optional<Buffer<std::byte>>& bulk = readers_.mine().bulk;
  if (!bulk || bulk->size() < to.size()) bulk = Buffer<std::byte>(node_, std::bit_ceil(to.size()));
  node_.wait(node_.get(bulk->local_span(), from));  // or the load comes before the bytes land
  bulk->local_span().load(to);
}

void Versions::hold(RomePin& pin) {
  if (!is_host()) indicator_.hold(pin.state_.slot);
  pin.state_.is_held = true;
}

void Versions::release(std::size_t slot, bool is_held) noexcept {
  node_.without_throwing([&] {
    if (is_host()) {
      local_pins(slot).fetch_add(~Word{0});
      return;
    }
    try {
      is_held ? indicator_.release(slot) : indicator_.depart(slot);
    } catch (const PeerError&) {
      return;  // the pin went with the host
    }
  });
}

LocalSpan<Word> Versions::result_words() {
  std::optional<Buffer<Word>>& words = readers_.mine().words;
  if (!words) words.emplace(node_, kHeaders + slots_ * kHeaderWords);
  return words->local_span();
}

Versions::WriterGuard::WriterGuard(Versions& versions) : versions_(versions) {
  if (versions.writer_.local().member(&WriterState::is_writing).compare_swap(0, 1) == 0) return;
  throw UsageError(fmt::format(
      "two threads write \"{}\" at once, and this call has changed nothing; write it from one "
      "thread, or hold a lock from the read that a write depends on until that write returns",
      versions.object_.name()));
}

Versions::WriterGuard::~WriterGuard() {
  versions_.node_.without_throwing(
      [&] { versions_.writer_.local().member(&WriterState::is_writing).store(0); });
}

bool Versions::try_append(std::span<const std::byte> bytes, bool is_marked) {
  const std::size_t slot = current_slot();
  const Local<Word> active = header(slot).member(&SlotHeader::active);
  const Word before = active.load();
  if (bytes.size() > log_capacity_ - log_size_in(before)) return false;
  const std::size_t end =
      padded(header(slot).member(&SlotHeader::base_size).load()) + log_size_in(before);
  local(slot, end, bytes.size()).store(bytes);
  active.store(before + bytes.size() + (is_marked && !bytes.empty() ? kOneMark : 0));
  node_.memory_fence();  // or the append returns while readers can still miss it
  return true;
}

bool Versions::try_compact(std::span<const std::byte> base) {
  const std::optional<std::size_t> spare = spare_slot();
  if (!spare) return false;
  local(*spare, 0, base.size()).store(base);
  const VersionSlot current = {current_slot(), version()};
  header(*spare).store({.version = current.version + 1, .base_size = base.size(), .active = 0});
  make_current(current, {*spare, current.version + 1});
  return true;
}

void Versions::make_current(VersionSlot from, VersionSlot to) {
  indicator_.move(from, to);
  slot_states_.local(from.slot).member(&SlotState::is_draining).store(1);
  writer_.local().member(&WriterState::slot).store(to.slot);
}

bool Versions::is_draining(std::size_t slot) {
  const Local<Word> is_draining = slot_states_.local(slot).member(&SlotState::is_draining);
  if (is_draining.load() == 0) return false;
  if (!indicator_.has_drained(slot) || local_pins(slot).load() != 0) return true;
  is_draining.store(0);  // a later local pin finds that the slot is not current, and backs off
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
    if (header(slot).member(&SlotHeader::version).load() == version && is_draining(slot))
      return true;
  }
  return false;
}

Word Versions::version() const {
  return header(current_slot()).member(&SlotHeader::version).load();
}

std::size_t Versions::log_room() const {
  return log_capacity_ - log_size_in(header(current_slot()).member(&SlotHeader::active).load());
}

}  // namespace farside::rome
