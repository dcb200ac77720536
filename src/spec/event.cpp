// A fact is a location without a home, and a stamp is the model's event of that kind. So the search
// that explores raw operations explores specified calls too, and the two mix freely.

#include <fmt/core.h>

#include <charconv>
#include <vector>

#include "check/guest/interface.hpp"
#include "check/guest/lane.hpp"
#include "core/misuse.hpp"
#include "farside/spec/perform.hpp"
#include "farside/spec/specification.hpp"
#include "spec/duty.hpp"

namespace farside::spec {
namespace {

using Kind = Stamp::Kind;
using checker::guest::Lane;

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
  return checker::guest::call(checker::Service::kFact, &request);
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
  lane.simulator->store(checker::guest::place_at(address), bytes.data(), bytes.size());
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
  lane.simulator->load(bytes.data(), checker::guest::place_at(address), bytes.size());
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
  return lane.simulator->update(checker::guest::place_at(address), atomic);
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

void Event::require(bool holds, std::string_view duty) const {
  if (holds) return;
  throw BrokenDuty(fmt::format("{}: {}", core::locate(call_.where()), duty));
}

}  // namespace farside::spec
