// Runs a specification inside a check. A fact is a location that lies on no node, and a stamp is
// the model's event of that kind. So the search that explores raw operations explores specified
// calls too, and the two mix freely.

#include "farside/spec/perform.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <vector>

#include "check/guest/backend.hpp"
#include "check/guest/interface.hpp"
#include "check/guest/lane.hpp"
#include "core/misuse.hpp"
#include "farside/error.hpp"
#include "farside/spec/specification.hpp"

namespace farside::spec {
namespace {

/// What `Event::require` throws. Any other exception from a specification is a bug in it.
class PreconditionError : public UsageError {
 public:
  using UsageError::UsageError;
};

namespace guest = checker::guest;
using checker::NoteKind;
using checker::Service;
using guest::Lane;
using Kind = Stamp::Kind;

Lane& lane_of(const Call& call) {
  return static_cast<Lane&>(core::enter(call.object().node(), call.where()));
}

[[noreturn]] void reject(const Call& call, std::string_view fault) {
  core::misuse(call.where(), fmt::format("its specification is at fault: {}", fault));
}

[[noreturn]] void reject(const Call& call, Stamp stamp, std::string_view use,
                         std::string_view fitting) {
  reject(call, fmt::format("{} cannot be at {}; use {}", use, to_string(stamp), fitting));
}

fabric::Target target_of(const Call& call, Stamp stamp, detail::Address fact) {
  const Node& node = call.object().node();
  if (stamp.node < 0 || stamp.node >= node.size()) {
    reject(call, fmt::format("{} needs a rank below {}", to_string(stamp), node.size()));
  }
  return {fact, 0, stamp.node};
}

detail::Address address_of(const Call& call, Fact fact) {
  const Object& object = call.object();
  const std::uint64_t name = std::hash<std::string_view>()(fact.name);
  const std::uint64_t key = checker::mix(
      checker::mix(checker::mix(object.abstract_identity(), name), fact.first), fact.second);
  const checker::FactRequest request = {key,
                                        checker::Text::of(object.name()),
                                        checker::Text::of(fact.name),
                                        fact.first,
                                        fact.second,
                                        fact.bytes};
  return guest::call(Service::kFact, &request);
}

/// Marks the extent of a specified call, so that a counterexample shows the call and not its facts.
class SpecifiedCallScope {
 public:
  SpecifiedCallScope(const Call& call, const Event& event) : event_(event) {
    const Call* outermost = &call;
    while (outermost->outer() != nullptr) outermost = outermost->outer();
    if (outermost->follow()) guest::note_call(NoteKind::kCall, *outermost);
    if (outermost == &call) {
      guest::note(NoteKind::kSpecifiedCall, 0);
    } else {
      guest::note_call(NoteKind::kSpecifiedCall, call);
    }
  }

  SpecifiedCallScope(const SpecifiedCallScope&) = delete;
  SpecifiedCallScope& operator=(const SpecifiedCallScope&) = delete;

  ~SpecifiedCallScope() {
    const bool is_hash = !bytes_for(event_.result().value_or(0)).empty();
    guest::note_return(NoteKind::kSpecifiedReturn, is_hash ? std::nullopt : event_.result());
  }

 private:
  const Event& event_;
};

const std::function<void(Event&)>& method_of(const Specification& specification, const Call& call) {
  const auto method = specification.methods.find(call.method());
  if (method != specification.methods.end()) return method->second;
  core::misuse(call.where(), fmt::format("the specification of {} has no method \"{}\"",
                                         specification.name, call.method()));
}

void require_check() {
  if (!guest::is_running()) throw UsageError("a word stands for a long value only inside a check");
}

}  // namespace

Word Event::argument(std::size_t index) const {
  if (index < arguments_.size()) return arguments_[index];
  reject(call_, fmt::format("the call has no argument {}", index));
}

Word Event::option(std::string_view name) const {
  const std::string& kind = call_.object().kind();
  for (const char before : {'(', ' ', ','}) {
    const std::size_t at = kind.rfind(fmt::format("{}{}=", before, name));
    if (at == std::string::npos) continue;
    Word value = 0;
    const char* digits = &kind[at + name.size() + 2];
    if (std::from_chars(digits, kind.data() + kind.size(), value).ec == std::errc()) return value;
  }
  reject(call_, fmt::format("the kind \"{}\" has no number for \"{}\"", kind, name));
}

void Event::stamp(Stamp stamp) {
  Node& node = call_.object().node();
  const Where where = call_.where();
  switch (stamp.kind) {
    case Kind::kMemoryFence:
      return node.memory_fence(where);
    case Kind::kWait:
      return node.wait(work_, where);
    case Kind::kRemoteFence:
      return node.remote_fence(target_of(call_, stamp, 0).rank, where);
    case Kind::kGlobalFence:
      return stamp == GF ? node.global_fence(where) : node.global_fence(stamp.node, where);
    default:
      reject(call_, stamp, "a stamp without a fact", "MF, WT, RF or GF");
  }
}

void Event::write(Stamp stamp, Fact fact, Word value) {
  Lane& lane = lane_of(call_);
  const detail::Address address = address_of(call_, fact);
  std::vector<std::byte> bytes(fact.bytes);
  decode_bytes(value, bytes);
  if (stamp.kind == Kind::kNicRemoteWrite) {
    const fabric::Target target = target_of(call_, stamp, address);
    work_ |= lane.work(lane.endpoint->put_value(target, bytes.data(), bytes.size()),
                       fabric::mask_of(target.rank));
    detail::this_thread.changed = true;
    return;
  }
  const bool is_global = stamp.kind == Kind::kGlobalFence;
  if (stamp != CW && stamp != MF && !is_global) {
    reject(call_, stamp, "a write", "CW, MF, GF or NRW");
  }
  if (is_global) this->stamp(stamp);
  lane.simulator->store(guest::place_at(address), bytes.data(), bytes.size());
  if (stamp != CW) this->stamp(MF);
}

Word Event::read(Stamp stamp, Fact fact) {
  Lane& lane = lane_of(call_);
  const detail::Address address = address_of(call_, fact);
  std::vector<std::byte> bytes(fact.bytes);
  if (stamp.kind == Kind::kNicRemoteRead) {
    lane.endpoint->read(bytes.data(), target_of(call_, stamp, address), bytes.size());
    return encode_bytes(bytes);
  }
  if (stamp == MF) {
    this->stamp(MF);
  } else if (stamp != CR && stamp != WT) {
    reject(call_, stamp, "a read", "CR, WT, MF or NRR");
  }
  lane.simulator->load(bytes.data(), guest::place_at(address), bytes.size());
  return encode_bytes(bytes);
}

Word Event::add(Stamp stamp, Fact fact, Word n) { return update(stamp, fact, true, n, 0); }

Word Event::compare_swap(Stamp stamp, Fact fact, Word expected, Word desired) {
  return update(stamp, fact, false, expected, desired);
}

Word Event::update(Stamp stamp, Fact fact, bool is_add, Word operand, Word desired) {
  using Atomic = fabric::Atomic;
  const Atomic atomic = {is_add ? Atomic::Kind::kFetchAdd : Atomic::Kind::kCompareSwap, operand,
                         desired};
  Lane& lane = lane_of(call_);
  const detail::Address address = address_of(call_, fact);
  if (stamp.kind == Kind::kNicAtomicRead) {
    return lane.endpoint->atomic_now(target_of(call_, stamp, address), atomic);
  }
  if (stamp != CAS && stamp != MF) reject(call_, stamp, "an atomic", "CAS, MF or NAR");
  return lane.simulator->update(guest::place_at(address), atomic);
}

Word Event::count(Fact fact) {
  const Word number = read(CR, fact);
  write(CW, fact, number + 1);
  return number;
}

Word Event::await(Stamp stamp, Fact fact) {
  Word value = 0;
  await([&] { return (value = read(stamp, fact)) != 0; });
  return value;
}

Word Event::choose(Word count) {
  constexpr Word kMostChoices = 1024;
  if (count == 0 || count > kMostChoices) {
    reject(call_, fmt::format("it chooses among {}; use 1 to {}", count, kMostChoices));
  }
  return lane_of(call_).choose(count, checker::Label::kChoose);
}

void Event::require(bool holds, std::string_view precondition) const {
  if (holds) return;
  throw PreconditionError(fmt::format("{}: {}", core::locate(call_.where()), precondition));
}

Word word_for(std::span<const std::byte> bytes) {
  require_check();
  return guest::call(Service::kIntern, bytes.data(), bytes.size());
}

std::span<const std::byte> bytes_for(Word word) {
  require_check();
  const auto* size = reinterpret_cast<const Word*>(guest::call(Service::kLookUp, word));
  if (size == nullptr) return {};
  return {reinterpret_cast<const std::byte*>(size + 1), *size};
}

Word word_for(Peers ranks) {
  static_assert(limits::kMaxCheckedNodes <= 64);
  Word bits = 0;
  for (const Rank rank : ranks) bits |= Word{1} << (static_cast<unsigned>(rank) % 64);
  return bits;
}

Word encode_bytes(std::span<const std::byte> value) {
  if (std::ranges::count(value, std::byte{0}) == std::ssize(value)) return 0;
  if (value.size() > sizeof(Word)) return word_for(value);
  Word word = 0;
  std::memcpy(&word, value.data(), value.size());
  return word;
}

void decode_bytes(Word word, std::span<std::byte> value) {
  const std::span<const std::byte> bytes =
      value.size() > sizeof word ? bytes_for(word) : std::as_bytes(std::span(&word, 1));
  std::ranges::fill(value, std::byte{0});
  std::copy_n(bytes.begin(), std::min(value.size(), bytes.size()), value.begin());
}

Effect perform(const Call& call, const Specification& specification,
               std::initializer_list<Word> arguments) {
  if (!call.is_abstract()) {
    core::misuse(call.where(), "this call is real; use `perform` only if `call.is_abstract()`");
  }
  core::enter(call.object().node(), call.where());
  const checker::Abstraction& abstraction = guest::Backend::of(call.object().node()).abstraction();
  if (abstraction.observer != nullptr) abstraction.observer->performs(call);
  Event event(call, arguments.size() != 0 ? std::span(arguments) : call.arguments());
  const SpecifiedCallScope scope(call, event);
  try {
    method_of(abstraction.substitute != nullptr ? *abstraction.substitute : specification,
              call)(event);
  } catch (const PreconditionError&) {
    throw;
  } catch (const std::exception& fault) {
    if (abstraction.observer != nullptr) abstraction.observer->fails(fault);
    throw;
  }
  return {event.result(), event.work()};
}

}  // namespace farside::spec
