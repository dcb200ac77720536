#include "objects/memory/rome/gate.hpp"

#include <algorithm>
#include <bit>

#include "farside/objects/rome.hpp"

namespace farside::rome {
namespace {

// The fields of the word. Arrivals are at the top, so they wrap without harm.
constexpr Word kOneVersion = RawRome::kMaxVersions;
constexpr Word kOneArrival = kOneVersion << Gate::kVersionBits;
static_assert(std::countl_zero(kOneArrival) + 1 == kCountBits);

}  // namespace

Gate::Gate(const Object& rome, Rank host, std::size_t slots, int version_bits, Where where)
    : node_(rome.node()),
      host_(host),
      version_mask_((Word{1} << version_bits) - 1),
      records_{slots, rome.participants().size() - 1,
               static_cast<std::size_t>(node_.max_threads())},
      words_(rome, "gate", records_.words(), {.hosts = {host}}, where),
      readers_(node_) {
  if (host != node_.rank()) return;
  const auto dead = [&rome] {
    Ranks ranks = rome.node().shut_out_ranks(rome.node().rank());
    std::erase_if(ranks,
                  [&](Rank it) { return !std::ranges::binary_search(rome.participants(), it); });
    return ranks;
  };
  departures_.emplace(node_, records_, words_.local_span(), dead, where);
}

std::size_t Gate::slot_in(Word seen) { return seen % kOneVersion; }

bool Gate::names(Word seen, Tenancy tenancy) const {
  return seen % kOneArrival == name_of(tenancy);
}

Work Gate::arrive(Local<Word> seen) {
  const Reader& reader = this_reader();            // now, so that the departure need not wait
  announce(reader.record, reader.departures + 1);  // an atomic does not pass a put
  return node_.fetch_add(seen, words_.on(host_, Records::kGate), kOneArrival);
}

void Gate::depart(std::size_t slot) { report(slot, 1, 0); }

void Gate::hold(std::size_t slot) {
  if (records_.are_announced()) report(slot, 1, 1);
}

void Gate::release(std::size_t slot) {
  records_.are_announced() ? report(slot, 0, -1) : depart(slot);
}

std::size_t Gate::slot() const { return slot_in(words_.local(Records::kGate).load()); }

void Gate::move(Tenancy from, Tenancy to) {
  // Through the NIC, to be atomic against arrivals. Unlike a compare-swap, they cannot fail it.
  const Word before =
      node_.fetch_add(words_.on(host_, Records::kGate), name_of(to) - name_of(from));
  node_.global_fence(host_);  // or a local reader enters the old slot after it was seen deserted
  departures_->retire(from.slot, from.version, before / kOneArrival);
}

Gate::Reader& Gate::this_reader() {
  Reader& reader = readers_.mine();
  if (reader.visits.empty()) {
    std::vector<Visits> none(records_.slots);
    const Word record = node_.fetch_add(words_.on(host_, Records::kTaken), 1);
    announce(record, 0);  // says whose it is, should the thread only release
    reader = {record, 0, std::move(none)};
  }
  return reader;
}

void Gate::announce(std::size_t record, std::uint32_t arrival) {
  if (!records_.are_announced()) return;
  const Announcement announcement = {arrival, node_.rank() + 1};
  node_.put(words_.on(host_, records_.announcement(record)), std::bit_cast<Word>(announcement));
}

void Gate::report(std::size_t slot, std::uint32_t departures, std::int32_t holds) {
  Reader& reader = this_reader();
  Visits& visits = reader.visits[slot];
  reader.departures += departures;
  visits.departures += departures;
  visits.holds += static_cast<std::uint32_t>(holds);
  node_.put(words_.on(host_, records_.visits(reader.record, slot)), std::bit_cast<Word>(visits));
}

Word Gate::name_of(Tenancy tenancy) const {
  return (tenancy.version & version_mask_) * kOneVersion + tenancy.slot;
}

}  // namespace farside::rome
