#include "objects/rome/gate.hpp"

#include "farside/objects/rome.hpp"

namespace farside::rome {
namespace {

// The fields of the word. Arrivals are at the top, so they wrap without harm.
constexpr Word kOneVersion = RawRome::kMaxVersions;
constexpr Word kOneArrival = kOneVersion << Gate::kVersionBits;

// Places in `words_`.
constexpr std::size_t kWord = 0;
constexpr std::size_t kSeatsTaken = 1;
constexpr std::size_t kLineWords = 8;

/// A thread that follows an ended one inherits its seat, so these never run out.
std::size_t most_seats(const Object& rome) {
  return (rome.participants().size() - 1) * static_cast<std::size_t>(rome.node().max_threads());
}

}  // namespace

Gate::Gate(const Object& rome, Rank host, std::size_t slots, int version_bits, Where where)
    : node_(rome.node()),
      host_(host),
      slots_(slots),
      version_mask_((Word{1} << version_bits) - 1),
      words_(rome, "gate", place_of(most_seats(rome), 0), {.hosts = {host}}, where),
      seats_(node_) {}

std::size_t Gate::slot_in(Word seen) { return seen % kOneVersion; }

bool Gate::names(Word seen, Tenancy tenancy) const {
  return seen % kOneArrival == name_of(tenancy);
}

Work Gate::arrive(Local<Word> seen) {
  my_seat();  // now, so that the departure need not wait
  return node_.fetch_add(seen, words_.on(host_, kWord), kOneArrival);
}

void Gate::depart(std::size_t slot) {
  Seat& seat = my_seat();
  node_.put(words_.on(host_, place_of(seat.number, slot)), seat.departures[slot] += kOneArrival);
}

std::size_t Gate::slot() const { return slot_in(words_.local(kWord).load()); }

Word Gate::move(Tenancy from, Tenancy to) {
  // Through the NIC, to be atomic against arrivals. Unlike a compare-swap, they cannot fail it.
  const Word before = node_.fetch_add(words_.on(host_, kWord), name_of(to) - name_of(from));
  node_.global_fence(host_);  // or a local reader enters the old slot after it was seen deserted
  return before - name_of(from);
}

/// Seats only count up, so a sum that is taken while readers leave can only fall short.
bool Gate::have_left(std::size_t slot, Word arrivals) const {
  const Word taken = words_.local(kSeatsTaken).load();
  Word departures = 0;
  for (Word seat = 0; seat < taken; ++seat) departures += words_.local(place_of(seat, slot)).load();
  return departures == arrivals;
}

Gate::Seat& Gate::my_seat() {
  Seat& seat = seats_.mine();
  if (seat.departures.empty()) {
    std::vector<Word> none(slots_);
    seat = {node_.fetch_add(words_.on(host_, kSeatsTaken), 1), std::move(none)};
  }
  return seat;
}

Word Gate::name_of(Tenancy tenancy) const {
  return (tenancy.version & version_mask_) * kOneVersion + tenancy.slot;
}

/// Each seat has cache lines of its own.
std::size_t Gate::place_of(Word seat, std::size_t slot) const {
  const std::size_t lines = (slots_ + kLineWords - 1) / kLineWords;
  return (1 + seat * lines) * kLineWords + slot;
}

}  // namespace farside::rome
