#include "check/guest/lane.hpp"

#include "base/sleepers.hpp"

#include <cstring>

#include "check/guest/backend.hpp"
#include "core/misuse.hpp"
#include "model/instruction.hpp"
#include "x86/memory.hpp"

namespace farside::checker::guest {
namespace {

/// For each rank, a window on all its addresses but the first chunk. The checker tests the bounds.
constinit std::array<detail::Window, limits::kMaxCheckedNodes> whole_ranks = {};
constinit std::array<detail::Sleepers*, limits::kMaxCheckedNodes> empty_sleepers = {};

const Call* outermost_call() {
  const Call* scope = Call::current();
  while (scope != nullptr && scope->outer() != nullptr) scope = scope->outer();
  return scope;
}

Label label_of(fabric::Atomic operation) {
  return operation.kind == fabric::Atomic::Kind::kFetchAdd ? Label::kFetchAdd : Label::kCompareSwap;
}

model::Update update_of(fabric::Atomic operation) {
  if (operation.kind == fabric::Atomic::Kind::kFetchAdd) return {.operand = operation.operand};
  return {model::Update::Kind::kCompareSwap, operation.desired, operation.operand};
}

/// True if the deadline was not computed from a reading of the clock.
bool is_constant(Deadline deadline) {
  return call(Service::kIsInput, &deadline, sizeof deadline) == 0;
}

/// Advances the clock past the deadline of a wait that has timed out.
void pass(Deadline deadline) {
  if (is_constant(deadline)) return;
  const Labelled labelled(Label::kSleep);
  call(Service::kClock, deadline.time_since_epoch().count());
}

}  // namespace

void prepare_windows() {
  constexpr Word kChunk = Word{1} << detail::kChunkBits;
  for (Word rank = 0; rank < whole_ranks.size(); ++rank) {
    const Word start = (rank << detail::kRankShift) + kChunk;
    whole_ranks[rank] = {.start = start << detail::Window::kShift,
                         .size = (Word{1} << detail::kTagShift) - kChunk,
                         .base = start};
    empty_sleepers[rank] = &base::no_sleepers();
  }
}

void note_call(NoteKind kind, const Call& call) {
  const CallRecord record = {Text::of(call.object().name()),
                             Text::of(call.object().kind()),
                             Text::of(call.method()),
                             {to_word(call.arguments().data()), call.arguments().size_bytes()},
                             call.where()};
  note(kind, to_word(&record));
}

void note_return(NoteKind kind, std::optional<Word> result) {
  const Word value = result.value_or(0);
  note(kind, 0, {reinterpret_cast<const char*>(&value), result ? sizeof value : 0});
}

Lane::Lane(Node& of, Failures& failures, int number, bool spells_out_fences)
    : queue_pairs(failures), failures_(failures), spells_out_fences_(spells_out_fences) {
  windows = {.ranks = static_cast<std::size_t>(of.size()),
             .table = reinterpret_cast<std::byte*>(whole_ranks.data()),
             .row_bits = std::countr_zero(sizeof(detail::Window)),
             .sleepers = empty_sleepers.data()};
  endpoint = this;
  simulator = this;
  traffic.resize(static_cast<std::size_t>(of.size()));
  owner = core::kSimulated | static_cast<std::uint32_t>(self->number);
  index = number;
  node = &of;
}

Lane& Lane::make(Node& node, Failures& failures, int index, bool spells_out_fences) {
  self->allocates_data = true;
  auto* lane = new Lane(node, failures, index, spells_out_fences);
  self->allocates_data = false;
  return *lane;
}

Lane::Located::Located(Lane& lane, Label label) {
  const Call* scope = outermost_call();
  if (scope != nullptr && scope->follow()) note_call(NoteKind::kCall, *scope);
  self->position = {lane.where, scope == nullptr ? Where() : scope->where(),
                    before_.label == Label::kNone ? label : before_.label};
}

void Lane::end_call(const Call& ended) noexcept { note_return(NoteKind::kReturn, ended.result()); }

template <class... Arguments>
Word Lane::access(Label label, Service service, Arguments... arguments) {
  if (const CallObserver* observer = Backend::of(*node).abstraction().observer)
    observer->accesses_memory();
  return request(label, service, arguments...);
}

bool Lane::is_omitted(Ordering ordering) {
  if (!FenceMutation::is_in_force() ||
      (Call::current() != nullptr && Call::current()->is_abstract()))
    return false;
  return request(Label::kNone, Service::kIsOmitted, ordering) != 0;
}

Word Lane::choose(Word count, Label label) {
  return count <= 1 ? 0 : request(label, Service::kChoose, count);
}

// The CPU.

void Lane::load(void* to, Place from, std::size_t size) {
  for (std::size_t done = 0, piece = 0; done < size; done += piece) {
    std::byte* pointer = static_cast<std::byte*>(to) + done;
    const Word address = to_word(from.address) + done;
    piece = size - done > sizeof(Word)
                ? access(Label::kLoad, Service::kLoadLong, pointer, address, size - done)
                : 0;
    if (piece != 0) continue;
    piece = x86::piece_size(address, size - done);
    const Word value = access(Label::kLoad, Service::kLoad, address, piece);
    std::memcpy(pointer, &value, piece);
  }
}

void Lane::store(Place to, const void* from, std::size_t size) {
  access(Label::kStore, Service::kStore, to.address, from, size);
  queue_pairs.after_write();
}

Word Lane::update(Place at, fabric::Atomic operation) {
  const model::Update change = update_of(operation);
  const Word old = access(label_of(operation), Service::kUpdate, at.address, change.kind,
                          change.operand, change.expected);
  if (change.writes(old)) queue_pairs.after_write();
  return old;
}

void* Lane::view(Place at) {
  return reinterpret_cast<void*>(request(Label::kNone, Service::kView, at.address));
}

void Lane::memory_fence() {
  if (is_omitted(Ordering::kMemoryFence)) return;
  request(Label::kMemoryFence, Service::kFence, spells_out_fences_);
}

/// With a deadline, any attempt that fails may be the one after which the time is up.
bool Lane::await(const core::Await& await) {
  if (await.deadline == Deadline::max() && is_omitted(Ordering::kAwait)) return await.done(), true;
  const Where awaited_at = where;
  const bool has_deadline = await.deadline != Deadline::max();
  const bool is_past = has_deadline && await.deadline <= Deadline() && is_constant(await.deadline);
  for (bool succeeded = false; !succeeded;) {
    Label end = Label::kAwait;
    if (failures_.faulty() != 0) {
      const RankMask ranks = failures_.depended_on(await.depends_on);
      if (failures_.heard(ranks) != 0 && await.done()) return true;
      // A node that hears and goes on gains nothing over one that hears later.
      if (failures_.heard(ranks) == 0 && failures_.may_hear(ranks) && await.done()) abandon();
      where = awaited_at;
      failures_.throw_if_heard(ranks);
      if (failures_.unheard(ranks) != 0) end = Label::kHear;
    }
    request(Label::kAwait, Service::kBeginAttempt);
    try {
      succeeded = await.done();
      if (!succeeded && is_cancelled != nullptr && *is_cancelled != 0) throw core::Cancelled();
    } catch (...) {
      call(Service::kEndAttempt, false);
      throw;
    }
    where = awaited_at;
    if (!succeeded) send_held();
    if (!succeeded && has_deadline && (is_past || choose(2, Label::kTimeout) == 0)) {
      call(Service::kEndAttempt, false);
      return pass(await.deadline), false;
    }
    request(end, Service::kEndAttempt, !succeeded, __builtin_frame_address(0));
  }
  return true;
}

// The NIC.

Lane::Ticket Lane::send_put(Service service, Target to, const void* from, std::size_t size) {
  const Fate fate = queue_pairs.fate_of_put(to, size);
  if (fate == Fate::kLost) return 0;  // a put may be complete once it has left its source
  const Ticket ticket =
      access(Label::kPut, service, to.address, from, size, to.rank, fate == Fate::kLandsInPart);
  queue_pairs.after_write(to.rank);
  return ticket;
}

Lane::Ticket Lane::put_value(Target to, const void* from, std::size_t size) {
  return send_put(Service::kPutValue, to, from, size);
}

Lane::Ticket Lane::put(Target to, Place from, std::size_t size) {
  return send_put(Service::kPut, to, from.address, size);
}

Lane::Ticket Lane::get(Place to, Target from, std::size_t size) {
  const Fate fate = queue_pairs.fate_of_request(from, spans_words(to_word(to.address), size));
  if (fate == Fate::kLost) return kLost;
  const Ticket ticket = access(Label::kGet, Service::kGet, to.address, from.address, size,
                               from.rank, fate == Fate::kLandsInPart);
  // What arrives of a get that fails is there before its wait throws.
  if (fate == Fate::kLandsInPart) return request(Label::kCrash, Service::kWait, ticket), kLost;
  queue_pairs.after_write();
  return ticket;
}

void Lane::read(void* to, Target from, std::size_t size) {
  constexpr int kGarbage = 0xa5;
  failures_.throw_if_heard(mask_of(from.rank));
  try {
    queue_pairs.before_blocking(from.rank);
  } catch (const PeerError&) {
    if (size > sizeof(Word)) std::memset(to, kGarbage, size);  // any part may have arrived
    throw;
  }
  access(Label::kRead, Service::kRead, to, from.address, size, from.rank);
}

Word Lane::send_atomic(Place old, Target at, fabric::Atomic operation) {
  const model::Update change = update_of(operation);
  const Word result =
      access(label_of(operation), Service::kAtomic, at.address, old.address,
             to_word(change.kind) + 256 * to_word(at.rank), change.operand, change.expected);
  if (old.address != nullptr || change.writes(result)) queue_pairs.after_write(at.rank);
  return result;
}

Lane::Ticket Lane::atomic(Place old, Target at, fabric::Atomic operation) {
  return queue_pairs.fate_of_request(at, false) == Fate::kLands ? send_atomic(old, at, operation)
                                                                : kLost;
}

Word Lane::atomic_now(Target at, fabric::Atomic operation) {
  queue_pairs.before_blocking(at.rank);
  const Word old = send_atomic({}, at, operation);
  if (update_of(operation).writes(old)) failures_.check(mask_of(at.rank));
  return old;
}

void Lane::remote_fence(Rank peer) {
  if (!is_omitted(Ordering::kRemoteFence) && queue_pairs.passes(mask_of(peer)))
    request(Label::kRemoteFence, Service::kRemoteFence, peer);
}

Lane::Ticket Lane::flush(Rank peer) {
  if (is_omitted(Ordering::kFlush)) return 0;
  if (!queue_pairs.passes(peer < 0 ? failures_.depended_on({}) : mask_of(peer))) return kLost;
  return request(Label::kFlush, Service::kFlush, peer, spells_out_fences_);
}

void Lane::drain() {
  request(Label::kEnd, Service::kWait, request(Label::kEnd, Service::kFlush, -1, false));
  queue_pairs.explain_losses(~RankMask{0});
  queue_pairs.close_all();
}

void Lane::global_fence(std::optional<Rank> peer) {
  if (is_omitted(Ordering::kGlobalFence)) return;
  const Located located(*this, Label::kGlobalFence);
  call(Service::kWait, call(Service::kFlush, peer.value_or(-1), spells_out_fences_));
  if (failures_.faulty() != 0) {
    queue_pairs.explain_losses(peer ? mask_of(*peer) : ~RankMask{0});
    failures_.check(peer ? mask_of(*peer) : failures_.depended_on({}));
  }
  call(Service::kFence, spells_out_fences_);
}

bool Lane::test(Ticket ticket, fabric::PeerMask peers) {
  const Work only = work(ticket, peers);
  return wait({&only, 1}, Deadline::min()).has_value();
}

/// A peer may have done the work and then failed before its answer got through.
void Lane::wait_for(detail::Receipt work, Label label) {
  if (failures_.faulty() == 0) return void(request(label, Service::kWait, work.ticket));
  const RankMask named = work.peers | RankMask{work.peers} << 32;
  if (work.ticket == kLost) queue_pairs.throw_lost(named);
  const bool was_pending = call(Service::kIsPending, work.ticket) != 0;
  request(label, Service::kWait, work.ticket);
  const RankMask peers = work.peers == fabric::kAllPeers ? failures_.depended_on({}) : named;
  if (was_pending && (failures_.heard(peers) == 0 || guest::choose(2, Label::kCrash) != 0))
    failures_.check(peers);
}

/// Chooses which of the works is done first. The last choice is to time out, which is possible only
/// while all of them are pending.
std::optional<std::size_t> Lane::wait(std::span<const Work> works, Deadline deadline) {
  bool may_give_up = deadline != Deadline::max();
  Word candidates = 0;
  for (const Work& candidate : works) {
    if (!candidate) continue;
    ++candidates;
    const Ticket ticket = candidate.receipt().ticket;
    may_give_up = may_give_up && (ticket == kLost || call(Service::kIsPending, ticket) != 0);
  }
  const Label label = may_give_up ? Label::kTest : Label::kWait;
  Word skipped = choose(candidates + (may_give_up ? 1 : 0), label);
  for (std::size_t position = 0; position < works.size(); ++position) {
    if (!works[position] || skipped-- != 0) continue;
    if (!is_omitted(Ordering::kWait)) wait_for(works[position].receipt(), label);
    return position;
  }
  return pass(deadline), std::nullopt;
}

}  // namespace farside::checker::guest
