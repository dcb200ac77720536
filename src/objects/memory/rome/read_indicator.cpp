#include "objects/memory/rome/read_indicator.hpp"

#include <bit>

#include "farside/objects/rome.hpp"
#include "objects/memory/placement/hosts.hpp"

namespace farside::rome {
namespace {

// The fields of the ingress word. Arrivals are at the top, so they wrap without harm.
constexpr Word kOneVersion = RawRome::kMaxVersions;
constexpr Word kOneArrival = kOneVersion << ReadIndicator::kVersionBits;
static_assert(std::countl_zero(kOneArrival) + 1 == kCountBits);

}  // namespace

ReadIndicator::ReadIndicator(const Object& rome, Rank host, std::size_t slots, int version_bits,
                             Where where)
    : node_(rome.node()),
      host_(host),
      version_mask_((Word{1} << version_bits) - 1),
      table_{slots, rome.participants().size() - 1, static_cast<std::size_t>(node_.max_threads())},
      words_(rome, "readers", table_.words(), {.hosts = {host}}, where),
      readers_(node_) {
  if (host != node_.rank()) return;
  const auto dead = [&rome, host] { return placement::shut_out_participants(rome, host); };
  drain_tracker_.emplace(node_, table_, words_.local_span(), dead, where);
}

std::size_t ReadIndicator::slot_in(Word seen) { return seen % kOneVersion; }

bool ReadIndicator::names(Word seen, VersionSlot place) const {
  return seen % kOneArrival == encode(place);
}

Work ReadIndicator::arrive(Local<Word> seen) {
  const Reader& reader = this_reader();  // takes a row now, so that the departure need not wait
  announce(reader.row, reader.departures + 1);  // lands first: an atomic does not pass a put
  return node_.fetch_add(seen, words_.on(host_, ReaderTable::kIngress), kOneArrival);
}

void ReadIndicator::depart(std::size_t slot) { report(slot, 1, 0); }

void ReadIndicator::hold(std::size_t slot) {
  if (table_.are_announced()) report(slot, 1, 1);
}

void ReadIndicator::release(std::size_t slot) {
  table_.are_announced() ? report(slot, 0, -1) : depart(slot);
}

std::size_t ReadIndicator::slot() const {
  return slot_in(words_.local(ReaderTable::kIngress).load());
}

void ReadIndicator::move(VersionSlot from, VersionSlot to) {
  // Only the NIC is atomic against arrivals. An add is used, since they could make a swap fail.
  const Word before =
      node_.fetch_add(words_.on(host_, ReaderTable::kIngress), encode(to) - encode(from));
  node_.global_fence(host_);  // or a local reader enters the old slot after it was seen drained
  drain_tracker_->retire(from.slot, from.version, before / kOneArrival);
}

ReadIndicator::Reader& ReadIndicator::this_reader() {
  Reader& reader = readers_.mine();
  if (reader.counts.empty()) {
    std::vector<SlotCounts> none(table_.slots);
    const Word row = node_.fetch_add(words_.on(host_, ReaderTable::kRowsTaken), 1);
    announce(row, 0);  // names the row's node, in case this thread only releases pins
    reader = {row, 0, std::move(none)};
  }
  return reader;
}

void ReadIndicator::announce(std::size_t row, std::uint32_t arrival) {
  if (!table_.are_announced()) return;
  const AnnouncedArrival announcement = {arrival, node_.rank() + 1};
  node_.put(words_.on(host_, table_.announcement(row)), std::bit_cast<Word>(announcement));
}

void ReadIndicator::report(std::size_t slot, std::uint32_t departures, std::int32_t holds) {
  Reader& reader = this_reader();
  SlotCounts& counts = reader.counts[slot];
  reader.departures += departures;
  counts.departures += departures;
  counts.holds += static_cast<std::uint32_t>(holds);
  node_.put(words_.on(host_, table_.counts(reader.row, slot)), std::bit_cast<Word>(counts));
}

Word ReadIndicator::encode(VersionSlot place) const {
  return (place.version & version_mask_) * kOneVersion + place.slot;
}

}  // namespace farside::rome
